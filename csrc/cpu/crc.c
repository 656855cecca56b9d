#include "cpu/crc.h"

#if defined(__x86_64__)

#include <immintrin.h>

#include "cpu/backend.h"

enum { LANES = HL_CRC_FOLDED_BYTES / sizeof(__m128i) };

/*
 * A CRC is a remainder, so 16 bytes can be dropped if their product with x^512, reduced, is added
 * to the 16 that come 64 later. The factors, for the two halves, are x^544 and x^480 modulo the
 * polynomial, with their bits reversed as the CRC has them and shifted up by one.
 */
__attribute__((target("pclmul"))) static void fold(const __m128i *in, int64_t rows, __m128i *out)
{
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    const __m128i inversion = _mm_cvtsi32_si128(-1); /* the CRC inverts a message's first 4 bytes */
    __m128i sums[LANES];
    for (int lane = 0; lane < LANES; lane++)
        sums[lane] = _mm_loadu_si128(in++);
    sums[0] ^= inversion;
    for (int64_t row = 1; row < rows; row++)
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] = _mm_clmulepi64_si128(sums[lane], factors, 0x00) ^
                         _mm_clmulepi64_si128(sums[lane], factors, 0x11) ^ _mm_loadu_si128(in++);
    sums[0] ^= inversion;
    for (int lane = 0; lane < LANES; lane++)
        _mm_storeu_si128(out++, sums[lane]);
}

int64_t hl_crc_fold(const uint8_t *data, int64_t size, uint8_t folded[HL_CRC_FOLDED_BYTES])
{
    int64_t rows = size / HL_CRC_FOLDED_BYTES;
    if (rows == 0 || hl_backend_current() == HL_PORTABLE || !__builtin_cpu_supports("pclmul"))
        return 0;
    fold((const void *)data, rows, (void *)folded);
    return rows * HL_CRC_FOLDED_BYTES;
}

#else

int64_t hl_crc_fold(const uint8_t *data, int64_t size, uint8_t folded[HL_CRC_FOLDED_BYTES])
{
    (void)data, (void)size, (void)folded;
    return 0;
}

#endif
