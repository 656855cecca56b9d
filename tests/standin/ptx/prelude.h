/* What translated kernels are written in: PTX's types, and the instructions that C lacks. */
#include <math.h>

#include "kernel.h"

typedef _Bool pred;
typedef uint8_t u8, b8;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

#define INLINE static inline __attribute__((always_inline))
/* clang-format off */
#define PUN(from, to, x) ((union { from in; to out; }){x}.out)
/* clang-format on */

/* A register holds this until it is written. */
#define GARBAGE 0xdeadbeefdeadbeef

/* Memory. Every access is checked to the byte, as compute-sanitizer would check it. */

INLINE pred holds(ptx_range range, u64 at, u64 size)
{
    return at - range.begin < range.size && size <= range.size - (at - range.begin);
}

/* An access may lie in `readable`, or in an allocation if it is `global`. */
static u64 checked(const ptx_thread *thread, u64 at, u64 size, ptx_range readable, pred global)
{
    if (at & (size - 1))
        thread->stop(PTX_MISALIGNED);
    if (holds(readable, at, size))
        return at;
    ptx_range *memory = thread->memory;
    for (u64 i = 0; global && i < thread->allocations; i++) {
        if (holds(memory[i], at, size)) {
            ptx_range found = memory[i]; /* moves forward, to be found sooner next time */
            memory[i] = memory[i / 2];
            memory[i / 2] = found;
            return at;
        }
    }
    thread->stop(PTX_OUT_OF_BOUNDS);
    return 0;
}

/* Integers. */

/* A GPU would go on with an unspecified result. */
#define DIVISOR(x) ((x) ? (x) : (thread->stop(PTX_DIVISION_BY_ZERO), (x)))

INLINE u64 low_bits(u32 count)
{
    return count > 63 ? ~0ull : (1ull << count) - 1;
}

INLINE u32 bit_length(u64 x)
{
    return x ? 64 - __builtin_clzll(x) : 0;
}

static u64 brev(u64 x, int width)
{
    u64 result = 0;
    for (int i = 0; i < width; i++)
        result = result << 1 | (x >> i & 1);
    return result;
}

/* `x` arrives extended by its sign, if it has one. The position and the length count modulo 256. */
INLINE u64 bfe(s128 x, u8 at, u8 length, pred is_signed)
{
    u64 field = x >> (at < 64 ? at : 64), mask = low_bits(length);
    pred negative = is_signed && field & (mask ^ mask >> 1);
    return negative ? field | ~mask : field & mask;
}

INLINE u64 bfi(u64 field, u64 base, u8 at, u8 length)
{
    u64 mask = at > 63 ? 0 : low_bits(length) << at;
    return (base & ~mask) | (field << (at & 63) & mask);
}

INLINE u64 join(u32 low, u32 high)
{
    return (u64)high << 32 | low;
}

/* The selector's top bit asks for the byte's sign in all eight bits. */
INLINE u32 pick_byte(u64 bytes, u32 selector)
{
    u8 byte = bytes >> 8 * (selector & 7);
    return (u8)(selector & 8 ? (s8)byte >> 7 : byte);
}

static u32 prmt(u64 bytes, u32 selectors)
{
    return pick_byte(bytes, selectors) | pick_byte(bytes, selectors >> 4) << 8 |
           pick_byte(bytes, selectors >> 8) << 16 | pick_byte(bytes, selectors >> 12) << 24;
}

/* Bit 4a + 2b + c of the table is the result for the bits a, b and c. */
#define ROW(table, i) ((table) >> (i)&1 ? ~0u : 0)
#define CHOOSE(x, if_set, if_clear) (((x) & (if_set)) | (~(x) & (if_clear)))
#define LOP2(b, c, t) CHOOSE(b, CHOOSE(c, ROW(t, 3), ROW(t, 2)), CHOOSE(c, ROW(t, 1), ROW(t, 0)))
#define LOP3(a, b, c, table) CHOOSE(a, LOP2(b, c, (table) >> 4), LOP2(b, c, table))

/* Floating point is the host's IEEE arithmetic, but for what follows. */

/* The ISA leaves the bits of a single-precision NaN open, and keeps a double's payload. */
INLINE f32 result_f32(f32 x)
{
    return x == x ? x : PUN(b32, f32, 0x7fffffff);
}

INLINE f64 result_f64(f64 x)
{
    return x;
}

/* One NaN gives the other operand, and -0 is below +0. */
INLINE f64 minimum(f64 a, f64 b)
{
    return a != a || b < a || (a == b && signbit(b)) ? b : a;
}

INLINE f64 maximum(f64 a, f64 b)
{
    return a != a || b > a || (a == b && signbit(a)) ? b : a;
}

INLINE f32 flush(f32 x)
{
    return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x;
}

/* The ISA promises one ulp. This is the nearest float, moved by `ulps`. */
static f32 rcp(f32 x, int ulps)
{
    f32 nearest = flush(1 / flush(x));
    return isnormal(nearest) ? flush(PUN(b32, f32, PUN(f32, b32, nearest) + ulps)) : nearest;
}

/* Converts a whole number to an integer of `width` bits, or to the nearest one that fits. */
static s128 saturate(f64 x, int width, pred is_signed, pred from_double)
{
    s128 end = (s128)1 << (width - is_signed), least = is_signed ? -end : 0;
    if (x != x)
        return from_double || width == 64 ? (s128)1 << (width - 1) : 0;
    return x >= (f64)end ? end - 1 : x <= (f64)least ? least : (s128)x;
}

/* The two 16-bit formats, by the number of bits in their fractions. */
enum { FRACTION_f16 = 10, FRACTION_bf16 = 7 };

static b16 narrow(f64 x, int fraction)
{
    int least = 2 - (1 << (14 - fraction)); /* the exponent of subnormal numbers */
    s64 infinity = 0x7fff >> fraction << fraction, bits = infinity;
    if (x != x)
        return 0x7fff;
    if (isfinite(x)) {
        int exponent = x != 0 && ilogb(x) > least ? ilogb(x) : least;
        bits = ((s64)(exponent - least) << fraction) + rint(ldexp(fabs(x), fraction - exponent));
    }
    return (signbit(x) ? 0x8000 : 0) | (bits < infinity ? bits : infinity);
}

static f64 widen(b16 bits, int fraction)
{
    int least = 2 - (1 << (14 - fraction)), top = 0x7fff >> fraction;
    int field = (bits & 0x7fff) >> fraction, digits = bits & low_bits(fraction);
    f64 size = field == top ? (digits ? NAN : INFINITY)
               : field      ? ldexp(digits + (1 << fraction), least + field - 1 - fraction)
                            : ldexp(digits, least - fraction);
    return bits & 0x8000 ? -size : size;
}
