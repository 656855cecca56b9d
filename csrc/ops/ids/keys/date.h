/* A date's text, YYYY-MM-DD. It has no branch and no table, so loops over it vectorise. */
#ifndef HL_OPS_IDS_KEYS_DATE_H
#define HL_OPS_IDS_KEYS_DATE_H

#include "array/column.h"
#include "hash/decimal.h"

enum {
    HL_DATE_TEXT = 10,      /* bytes */
    HL_FIRST_DAY = -719162, /* 0001-01-01, in days from 1970-01-01 */
    HL_LAST_DAY = 2932896,  /* 9999-12-31 */
};

/* Whether a time, counted from 1970, is a date. NumPy and pandas mark a missing one as INT64_MIN.
 */
HL_INLINE hl_id_problem hl_check_date(int64_t ticks, int64_t ticks_per_day)
{
    int64_t day = ticks / ticks_per_day;
    return ticks == INT64_MIN                        ? HL_ID_MISSING
           : ticks % ticks_per_day != 0              ? HL_ID_NOT_MIDNIGHT
           : day < HL_FIRST_DAY || day > HL_LAST_DAY ? HL_ID_FAR_DATE
                                                     : HL_ID_FINE;
}

/* The text's first eight bytes, and its last two before zeros. */
typedef struct {
    uint64_t first, rest;
} hl_date_text;

HL_INLINE hl_date_text hl_spell_date(uint32_t year, uint32_t month, uint32_t day)
{
    uint32_t month_and_day = hl_decimal_characters(100 * month + day);
    uint32_t middle = '-' | (month_and_day & 0xffff) << 8 | '-' << 24;
    return (hl_date_text){hl_decimal_characters(year) | (uint64_t)middle << 32,
                          month_and_day >> 16};
}

/*
 * The same for a day counted from 1970. Years are taken to begin in March, so that a leap day comes
 * last. In quarters of a day, every century then has 146097 and every year within it 1461; and five
 * months in a row have 153 days.
 */
HL_INLINE hl_date_text hl_spell_day(int32_t day)
{
    enum { MARCH_TO_JANUARY = 306 };
    uint32_t quarters = 4 * ((uint32_t)day - HL_FIRST_DAY + MARCH_TO_JANUARY) + 3;
    uint32_t century = quarters / 146097, in_century = quarters % 146097 | 3;
    uint32_t year = 100 * century + in_century / 1461, in_year = in_century % 1461 / 4;
    uint32_t month = (5 * in_year + 2) / 153, in_month = in_year - (153 * month + 2) / 5;
    uint32_t wraps = hl_exceeds(in_year, MARCH_TO_JANUARY - 1);
    return hl_spell_date(year + wraps, month + 3 - 12 * wraps, in_month + 1);
}

#endif
