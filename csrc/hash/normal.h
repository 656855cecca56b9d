/*
 * From an entry u = k / 2^b of a uniform table to the normal quantile of p = (k + 1/2) / 2^b.
 * docs/numbers.md states the routine, and stored numbers depend on its every rounding: change no
 * coefficient, regroup no operation, and let no compiler fuse a multiply with an add.
 *
 * With q = p - 1/2, the quantile over q is a smooth function of w = 1/2 - log2(4p(1 - p)), which
 * one rational function follows from the centre to the last k. So there is no branch for the tails.
 */
#ifndef HL_HASH_NORMAL_H
#define HL_HASH_NORMAL_H

#include "hash/lanes.h"

#if HL_LANES == 1
typedef int32_t hl_ints;
typedef uint64_t hl_longs;
typedef float hl_floats;
typedef double hl_doubles;
#endif

/* Casts that keep the bits. On plain words, C's own would convert the value. */
#define HL_DEFINE_BIT_CAST(name, to, from)                                                         \
    HL_INLINE to name(from x)                                                                      \
    {                                                                                              \
        to result;                                                                                 \
        memcpy(&result, &x, sizeof result);                                                        \
        return result;                                                                             \
    }
HL_DEFINE_BIT_CAST(hl_as_floats, hl_floats, hl_lanes)
HL_DEFINE_BIT_CAST(hl_as_lanes, hl_lanes, hl_floats)
HL_DEFINE_BIT_CAST(hl_as_doubles, hl_doubles, hl_longs)
HL_DEFINE_BIT_CAST(hl_as_longs, hl_longs, hl_doubles)

/* The functions below work on `ways` independent values at once, to hide each one's latency. */
enum { HL_NORMAL_MAX_WAYS = 4 };
#define HL_EACH_WAY(ways)                                                                          \
    HL_UNROLL                                                                                      \
    for (int way = 0; way < (ways); way++)

/* Horner's rule, on an array of two or more coefficients with the highest power's first. */
#define HL_HORNER(ways, sums, coefficients, x)                                                     \
    do {                                                                                           \
        HL_EACH_WAY (ways)                                                                         \
            (sums)[way] = (coefficients)[0] * (x)[way] + (coefficients)[1];                        \
        HL_UNROLL                                                                                  \
        for (unsigned i = 2; i < sizeof(coefficients) / sizeof((coefficients)[0]); i++) {          \
            HL_EACH_WAY (ways) {                                                                   \
                (sums)[way] = (sums)[way] * (x)[way] + (coefficients)[i];                          \
                HL_PIN((sums)[way]);                                                               \
            }                                                                                      \
        }                                                                                          \
    } while (0)

/*
 * CUDA's own division spends half its time guarding against extremes that never come here. It
 * defines HL_RECIPROCAL, good to 1 ulp, from which these steps reach the correctly rounded quotient
 * of all the operands that any k leads to.
 */
HL_INLINE hl_floats hl_divide_floats(hl_floats a, hl_floats b)
{
#ifdef HL_RECIPROCAL
    float rough = HL_RECIPROCAL(b), reciprocal = fmaf(fmaf(-b, rough, 1), rough, rough);
    float quotient = a * reciprocal;
    return fmaf(fmaf(-b, quotient, a), reciprocal, quotient);
#else
    return a / b;
#endif
}

HL_INLINE void hl_normal_floats(int ways, hl_floats x[])
{
    const float root = 1.4142135F;
    const float logarithm[] = {0.59896845F, 0.961471F, 2.8853912F};
    const float numerator[] = {0.11894124F, 18.377254F, 285.52536F,
                               3024.0938F,  21206.55F,  77360.13F};
    const float denominator[] = {1.0F, 35.44939F, 507.13205F, 2796.2522F, 33879.22F};

    hl_floats q[HL_NORMAL_MAX_WAYS], s[HL_NORMAL_MAX_WAYS], w[HL_NORMAL_MAX_WAYS];
    hl_floats above[HL_NORMAL_MAX_WAYS], below[HL_NORMAL_MAX_WAYS];
    HL_EACH_WAY (ways) {
        q[way] = x[way] - (0.5F - 0x1p-25F);
        hl_lanes y = hl_as_lanes((0.5F - q[way]) * (0.5F + q[way]));
        /* y is m * 2^e. Its biased exponent, laid into the last bits of 2^23, is added to it. */
        hl_floats m = hl_as_floats((y & 0x007fffff) | 0x3f800000);
        w[way] = (0x1p23F + 127 - 2) - hl_as_floats(y >> 23 | 0x4b000000);
        s[way] = hl_divide_floats(m - root, m + root);
    }
    HL_EACH_WAY (ways)
        x[way] = s[way] * s[way];
    HL_HORNER(ways, above, logarithm, x);
    HL_EACH_WAY (ways)
        w[way] -= s[way] * above[way];
    HL_HORNER(ways, above, numerator, w);
    HL_HORNER(ways, below, denominator, w);
    HL_EACH_WAY (ways)
        x[way] = hl_divide_floats(q[way] * above[way], below[way]);
}

HL_INLINE void hl_normal_doubles(int ways, hl_doubles x[])
{
    const double root = 1.4142135623730951;
    const double logarithm[] = {0.2445090306760326, 0.26129192435320847, 0.3206219899016378,
                                0.4121983031787652, 0.5770780180944398,  0.9617966939212176,
                                2.8853900817779308};
    const double numerator[] = {144.21165797284047,  59629.56912289274,     4167771.916410895,
                                170079351.3468157,   5058554757.065983,     121125851514.6833,
                                2302907630070.4326,  34719926065549.402,    417396617313080.75,
                                3997361747403722.0,  2.9456922990043788e16, 1.5661544439160294e17,
                                6.326063641575976e17};
    const double denominator[] = {1.0,
                                  1646.49436918187,
                                  254089.29602866125,
                                  11357859.374857359,
                                  461534322.84978276,
                                  9953727156.63387,
                                  284298790879.0729,
                                  3274190990609.921,
                                  72985231545895.84,
                                  398260031868570.94,
                                  7644390983242718.0,
                                  1.54979078357053e16,
                                  2.7704728169317872e17};

    hl_doubles q[HL_NORMAL_MAX_WAYS], s[HL_NORMAL_MAX_WAYS], w[HL_NORMAL_MAX_WAYS];
    hl_doubles above[HL_NORMAL_MAX_WAYS], below[HL_NORMAL_MAX_WAYS];
    HL_EACH_WAY (ways) {
        q[way] = x[way] - (0.5 - 0x1p-54);
        hl_longs y = hl_as_longs((0.5 - q[way]) * (0.5 + q[way]));
        hl_doubles m = hl_as_doubles((y & 0x000fffffffffffff) | 0x3ff0000000000000);
        w[way] = (0x1p52 + 1023 - 2) - hl_as_doubles(y >> 52 | 0x4330000000000000);
        s[way] = (m - root) / (m + root);
    }
    HL_EACH_WAY (ways)
        x[way] = s[way] * s[way];
    HL_HORNER(ways, above, logarithm, x);
    HL_EACH_WAY (ways)
        w[way] -= s[way] * above[way];
    HL_HORNER(ways, above, numerator, w);
    HL_HORNER(ways, below, denominator, w);
    HL_EACH_WAY (ways)
        x[way] = q[way] * above[way] / below[way];
}

#endif
