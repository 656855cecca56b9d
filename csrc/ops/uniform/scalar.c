#include <string.h>

#include "hash/value.h"
#include "ops/uniform/uniform.h"

HL_INLINE void hash_values(int size, const char *in, char *out, int64_t count)
{
    hl_md5_plan plan;
    hl_value_plan(&plan, size);
    for (; count > 0; count--, in += size, out += size) {
        hl_lanes words[1][16], low, high;
        memcpy(words[0], in, size);
        hl_value_digest(&plan, size, 1, words, &low, &high);
        if (size == 4)
            memcpy(out, &(float){hl_unit_float(low, high)}, size);
        else
            memcpy(out, &(double){hl_unit_double(low, high)}, size);
    }
}

static void hash_float32(const char *in, char *out, int64_t count)
{
    hash_values(4, in, out, count);
}

static void hash_float64(const char *in, char *out, int64_t count)
{
    hash_values(8, in, out, count);
}

const hl_uniform_backend hl_uniform_scalar = {hash_float32, hash_float64};
