/* Spelling a batch of numbers: plain loops, which the compiler vectorises for each back end. */
#include "ops/ids/keys/date.h"
#include "ops/ids/keys/keys.h"

/* Each number ends at the same place in its slot, so its text begins after the leading zeros. */
HL_INLINE void spell_quads(int quads, int pairs, hl_id_batch *restrict batch,
                           uint64_t *restrict slots)
{
    const char *integers = batch->integers;
    uint32_t is_signed = batch->is_signed, any_negative = 0;
    int64_t count = batch->count;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = hl_read_unsigned(integers + 8 * i, 8);
        hl_decimal number;
        hl_decimal_divide(&number, quads, (uint32_t)bits, (uint32_t)(bits >> 32), is_signed);
        hl_decimal_spell(&number, quads);
        HL_UNROLL
        for (int pair = 0; pair < pairs; pair++) {
            int high = 2 * (pairs - pair) - 1, low = high - 1; /* the quads that it holds */
            uint64_t first = high < quads ? number.groups[high] : 0;
            uint64_t second = low < quads ? number.groups[low] : 0;
            slots[pairs * i + pair] = first | second << 32;
        }
        const char *end = (const char *)(slots + pairs * (i + 1));
        hl_id_put_text(batch, i, (hl_text){end - number.length, number.length});
        any_negative |= number.negative;
    }
    for (int64_t i = 0; any_negative && i < count; i++)
        if (hl_read_signed(integers + 8 * i, 8) < 0)
            *(char *)batch->starts[i] = '-';
}

static void spell_integers(hl_id_batch *batch, uint64_t *slots)
{
    uint64_t wide = 0; /* its top bit is set by any number that is negative or not narrow */
    for (int64_t i = 0; i < batch->count; i++) {
        uint64_t bits = hl_read_unsigned(batch->integers + 8 * i, 8);
        wide |= bits | (HL_DECIMAL_NARROW_END - 1 - bits);
    }
    if (wide >> 63 == 0)
        spell_quads(HL_DECIMAL_NARROW, 2, batch, slots);
    else
        spell_quads(HL_DECIMAL_QUADS, 4, batch, slots);
}

/* The inverse of an odd number modulo 2^64. Each of Newton's steps doubles the correct bits. */
static uint64_t inverse_of(uint64_t odd)
{
    uint64_t inverse = odd;
    for (int bits = 3; bits < 64; bits *= 2)
        inverse *= 2 - odd * inverse;
    return inverse;
}

/*
 * No vector unit divides, but a midnight is a multiple of the day, and so a product with the
 * inverse gives its quotient. For any other time that product lies far outside the calendar.
 */
static bool spell_dates(hl_id_batch *restrict batch, int64_t ticks_per_day,
                        uint64_t *restrict slots)
{
    const char *integers = batch->integers;
    int twos = __builtin_ctzll(ticks_per_day);
    uint64_t inverse = inverse_of(ticks_per_day >> twos), all = 0, far = 0;
    int64_t count = batch->count;
    int32_t days[HL_ID_BATCH];
    for (int64_t i = 0; i < count; i++) {
        int64_t ticks = hl_read_signed(integers + 8 * i, 8);
        uint64_t day = (uint64_t)(ticks >> twos) * inverse;
        all |= ticks;
        far |= (day - HL_FIRST_DAY) | (HL_LAST_DAY - day);
        days[i] = (int32_t)day;
        hl_id_put_text(batch, i, (hl_text){(const char *)(slots + 2 * i), HL_DATE_TEXT});
    }
    for (int64_t i = 0; i < count; i++) {
        hl_date_text text = hl_spell_day(days[i]);
        slots[2 * i] = text.first;
        slots[2 * i + 1] = text.rest;
    }
    return far >> 63 == 0 && (all & ((1ULL << twos) - 1)) == 0;
}

static int64_t count_marks(const char *text, int64_t size)
{
    enum { RUN = 192 }; /* whole vectors, whose count fits the byte that each lane adds to */
    int64_t total = 0;
    for (; size > 0; text += RUN, size -= RUN) {
        uint8_t marks = 0;
        for (int64_t i = 0; i < (size < RUN ? size : RUN); i++)
            marks += (text[i] == '/') | (text[i] == '~');
        total += marks;
    }
    return total;
}
