/*
 * The kernels, for whichever lanes are defined. The including file supplies unit_floats() and
 * unit_doubles(), which round the 64-bit words high:low once and scale them by 2^-64. The doubles
 * come in hl_zip()'s order.
 */
#include "cpu/prefetch.h"
#include "hash/value.h"
#include "ops/uniform/uniform.h"

enum { AHEAD = 2048 }; /* bytes */

/* With two words of a message to keep, a seventh way costs more in spills than it gains. */
HL_INLINE int ways_for(int size)
{
    return size == 8 && HL_WAYS > 6 ? 6 : HL_WAYS;
}

HL_INLINE int batch_bytes(int size)
{
    return ways_for(size) * HL_LANES * size;
}

HL_INLINE void hash_batch(const hl_md5_plan *plan, int size, const char *in, char *out)
{
    const int64_t vector = sizeof(hl_lanes);
    const int ways = ways_for(size);
    hl_lanes words[HL_WAYS][16], low[HL_WAYS], high[HL_WAYS];
    /* The accesses come in bursts, a whole batch apart, which the hardware's prefetcher misses. */
    HL_UNROLL
    for (int line = 0; line < batch_bytes(size); line += 64) {
        hl_prefetch(in, AHEAD + line);
        hl_prefetch(out, AHEAD + line);
    }
    HL_UNROLL
    for (int way = 0; way < ways; way++, in += size * HL_LANES) {
        if (size == 4)
            words[way][0] = hl_load(in);
        else
            hl_unzip(hl_load(in), hl_load(in + vector), &words[way][0], &words[way][1]);
    }
    hl_value_digest(plan, size, ways, words, low, high);
    HL_UNROLL
    for (int way = 0; way < ways; way++, out += size * HL_LANES) {
        if (size == 4) {
            hl_floats cap = (hl_floats){0} + HL_FLOAT_BELOW_ONE;
            hl_store(out, (hl_lanes)hl_min_floats(unit_floats(low[way], high[way]), cap));
        } else {
            hl_doubles cap = (hl_doubles){0} + HL_DOUBLE_BELOW_ONE, units[2];
            unit_doubles(low[way], high[way], units);
            hl_store(out, (hl_lanes)hl_min_doubles(units[0], cap));
            hl_store(out + vector, (hl_lanes)hl_min_doubles(units[1], cap));
        }
    }
}

/* Out of line, so that the whole batches and the last, partial one share one copy of the steps. */
typedef void batches_function(const hl_md5_plan *plan, const char *in, char *out, int64_t batches);

static __attribute__((noinline)) void float32_batches(const hl_md5_plan *plan, const char *in,
                                                      char *out, int64_t batches)
{
    for (int64_t i = 0; i < batches; i++)
        hash_batch(plan, 4, in + i * batch_bytes(4), out + i * batch_bytes(4));
}

static __attribute__((noinline)) void float64_batches(const hl_md5_plan *plan, const char *in,
                                                      char *out, int64_t batches)
{
    for (int64_t i = 0; i < batches; i++)
        hash_batch(plan, 8, in + i * batch_bytes(8), out + i * batch_bytes(8));
}

HL_INLINE void hash_values(batches_function *batches, int size, const char *in, char *out,
                           int64_t count)
{
    hl_md5_plan plan;
    hl_value_plan(&plan, size);
    batches(&plan, in, out, count * size / batch_bytes(size));

    int64_t rest = count * size % batch_bytes(size), done = count * size - rest;
    if (rest > 0) {
        char last[8 * HL_WAYS * HL_LANES] = {0};
        memcpy(last, in + done, rest);
        batches(&plan, last, last, 1);
        memcpy(out + done, last, rest);
    }
}

static void hash_float32(const char *in, char *out, int64_t count)
{
    hash_values(float32_batches, 4, in, out, count);
}

static void hash_float64(const char *in, char *out, int64_t count)
{
    hash_values(float64_batches, 8, in, out, count);
}
