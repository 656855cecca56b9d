#include "layout/patch.h"

/* Holds the product of any two steps. */
__extension__ typedef __int128 wide;

int64_t hl_range_length(hl_range range)
{
    return range.start < range.stop ? (range.stop - range.start - 1) / range.step + 1 : 0;
}

bool hl_patch_is_empty(const hl_patch *patch)
{
    return patch->rows.start >= patch->rows.stop || patch->columns.start >= patch->columns.stop;
}

static bool range_contains(hl_range whole, hl_range part)
{
    int64_t steps = hl_range_length(part) - 1;
    return part.start >= whole.start && part.start + steps * part.step < whole.stop &&
           (part.start - whole.start) % whole.step == 0 &&
           (steps == 0 || part.step % whole.step == 0);
}

bool hl_patch_contains(const hl_patch *whole, const hl_patch *part)
{
    return hl_patch_is_empty(part) || (range_contains(whole->rows, part->rows) &&
                                       range_contains(whole->columns, part->columns));
}

static wide modulo(wide a, int64_t m)
{
    wide rest = a % m;
    return rest < 0 ? rest + m : rest;
}

/* Euclid's algorithm, which also finds a factor with a * factor = gcd (mod b). */
static int64_t extended_gcd(int64_t a, int64_t b, int64_t *factor)
{
    int64_t x = 1, y = 0;
    do {
        int64_t quotient = a / b, next_b = a - quotient * b, next_y = x - quotient * y;
        a = b;
        b = next_b;
        x = y;
        y = next_y;
    } while (b != 0);
    *factor = x;
    return a;
}

/* By the Chinese remainder theorem: the fewest steps along `late` that land on `early`. */
static hl_range range_overlap(hl_range a, hl_range b)
{
    hl_range early = a.start < b.start ? a : b, late = a.start < b.start ? b : a;
    int64_t factor, gcd = extended_gcd(late.step, early.step, &factor);
    int64_t period = early.step / gcd, gap = early.start - late.start;
    int64_t stop = a.stop < b.stop ? a.stop : b.stop;
    wide start = late.start + modulo((wide)(gap / gcd) * factor, period) * late.step;
    wide step = (wide)period * late.step;
    if (gap % gcd != 0 || start >= stop)
        return (hl_range){0, 0, 1};
    /* A step too long for 64 bits is never taken, and neither is the longest that fits. */
    return (hl_range){(int64_t)start, stop, step > INT64_MAX ? INT64_MAX : (int64_t)step};
}

hl_patch hl_patch_overlap(const hl_patch *a, const hl_patch *b)
{
    return (hl_patch){range_overlap(a->rows, b->rows), range_overlap(a->columns, b->columns)};
}

hl_patch hl_patch_of_rank(int64_t samples, int64_t features, int ranks, int height, int rank)
{
    return (hl_patch){{rank / height, samples, ranks / height}, {rank % height, features, height}};
}
