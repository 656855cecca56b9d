#include "ops/ids/text.h"

#include "hash/decimal.h"

enum { MAX_LIMBS = 8, EIGHT_DIGITS = 100000000 };

static void negate(uint32_t *limbs, int count)
{
    uint64_t carry = 1;
    for (int i = 0; i < count; i++, carry >>= 32) {
        carry += (uint32_t)~limbs[i];
        limbs[i] = (uint32_t)carry;
    }
}

/* Divides in place, and returns the remainder. */
static uint32_t take_eight_digits(uint32_t *limbs, int count)
{
    uint64_t rest = 0;
    for (int i = count - 1; i >= 0; i--) {
        rest = rest << 32 | limbs[i];
        limbs[i] = (uint32_t)(rest / EIGHT_DIGITS);
        rest %= EIGHT_DIGITS;
    }
    return (uint32_t)rest;
}

int64_t hl_write_integer(char *to, const void *integer, int64_t width, bool is_signed)
{
    uint32_t limbs[MAX_LIMBS];
    int count = (int)width / 4;
    memcpy(limbs, integer, width);
    bool negative = is_signed && limbs[count - 1] >> 31;
    if (negative)
        negate(limbs, count);

    char digits[HL_INTEGER_TEXT], *end = digits + sizeof digits, *start = end;
    while (count > 0) {
        uint32_t group = take_eight_digits(limbs, count);
        while (count > 0 && limbs[count - 1] == 0)
            count--;
        uint32_t quads[2] = {hl_decimal_characters(group / 10000),
                             hl_decimal_characters(group % 10000)};
        start -= sizeof quads;
        memcpy(start, quads, sizeof quads);
    }
    while (start + 1 < end && *start == '0')
        start++;
    if (negative)
        *--start = '-';
    memcpy(to, start, end - start);
    return end - start;
}

int64_t hl_write_uuid(char *to, const char *bytes)
{
    static const int places[8] = {0, 4, 9, 14, 19, 24, 28, 32}; /* of each four digits */
    to[8] = to[13] = to[18] = to[23] = '-';
    for (int i = 0; i < 4; i++) {
        uint64_t digits = hl_hex_digits((uint32_t)hl_read_unsigned(bytes + 4 * i, 4));
        memcpy(to + places[2 * i], &(uint32_t){(uint32_t)digits}, 4);
        memcpy(to + places[2 * i + 1], &(uint32_t){(uint32_t)(digits >> 32)}, 4);
    }
    return HL_UUID_TEXT;
}

static bool is_unicode(uint64_t point)
{
    return point < 0xd800 || (point >= 0xe000 && point <= 0x10ffff);
}

/* How many bytes follow the first in the UTF-8 of a code point that is not ASCII. */
static int trailing_bytes(uint64_t point)
{
    return 1 + (point >= 0x800) + (point >= 0x10000);
}

bool hl_is_utf8(hl_text text)
{
    const uint8_t *next = (const uint8_t *)text.data, *end = next + text.size;
    while (next < end) {
        uint32_t lead = *next++;
        if (lead < 0x80)
            continue;
        int trailing = 1 + (lead >= 0xe0) + (lead >= 0xf0);
        if (lead < 0xc2 || lead > 0xf4 || end - next < trailing)
            return false;
        uint32_t point = lead & 0x3f >> trailing;
        for (int i = 0; i < trailing; i++, next++) {
            if (*next >> 6 != 2)
                return false;
            point = point << 6 | (*next & 0x3f);
        }
        if (!is_unicode(point) || trailing_bytes(point) != trailing)
            return false;
    }
    return true;
}

static inline __attribute__((always_inline)) int64_t encode(char *to, const char *points, int width,
                                                            int64_t count)
{
    uint8_t *next = (uint8_t *)to;
    for (int64_t i = 0; i < count; i++) {
        uint64_t point = hl_read_unsigned(points + i * width, width);
        if (point < 0x80) {
            *next++ = point;
            continue;
        }
        if (!is_unicode(point))
            return -1;
        int trailing = trailing_bytes(point);
        *next++ = 0xff80 >> trailing | point >> 6 * trailing;
        while (trailing-- > 0)
            *next++ = 0x80 | (point >> 6 * trailing & 0x3f);
    }
    return (char *)next - to;
}

int64_t hl_write_utf8(char *to, const char *points, int width, int64_t count)
{
    return width == 1   ? encode(to, points, 1, count)
           : width == 2 ? encode(to, points, 2, count)
                        : encode(to, points, 4, count);
}
