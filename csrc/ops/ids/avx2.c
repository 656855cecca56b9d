#include "cpu/lanes/avx2.h"

HL_INLINE hl_lanes load_quarters(const char *from)
{
    return (hl_lanes)_mm256_loadu2_m128i((const __m128i *)(from + 256), (const __m128i *)from);
}

#include "ops/ids/body.h"

const hl_id_backend hl_id_avx2 = {read_dense, hash_integers, hash_texts, finish};
