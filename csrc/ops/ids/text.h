/* Making, measuring and checking the text of one ID. */
#ifndef HL_OPS_IDS_TEXT_H
#define HL_OPS_IDS_TEXT_H

#include "array/column.h"

enum { HL_UUID_TEXT = 36, HL_INTEGER_TEXT = 80 }; /* the room that each needs, in bytes */

/* A float of `width` bytes stands for an integer only where no other integer rounds to it. */
static inline hl_id_problem hl_float_to_integer(double x, int width, int64_t *integer)
{
    double limit = width == 4 ? 0x1p24 : 0x1p53;
    *integer = x > -limit && x < limit ? (int64_t)x : 0;
    return (double)*integer == x ? HL_ID_FINE : x != x ? HL_ID_MISSING : HL_ID_INEXACT;
}

/* NumPy pads a string with zeros, which are no part of it. */
static inline int64_t hl_unpadded_size(const char *text, int64_t size)
{
    for (; size >= 8; size -= 8) {
        uint64_t last = hl_read_unsigned(text + size - 8, 8);
        if (last)
            return size - __builtin_clzll(last) / 8;
    }
    while (size > 0 && text[size - 1] == 0)
        size--;
    return size;
}

/* memcpy() for up to 64 bytes, as two moves that may overlap instead of a call. */
static inline __attribute__((always_inline)) void hl_copy_short(char *to, const char *from,
                                                                int64_t size)
{
#define HL_COPY_ENDS(n) (memcpy(to, from, n), memcpy(to + size - (n), from + size - (n), n))
    if (size >= 32)
        HL_COPY_ENDS(32);
    else if (size >= 16)
        HL_COPY_ENDS(16);
    else if (size >= 8)
        HL_COPY_ENDS(8);
    else if (size >= 4)
        HL_COPY_ENDS(4);
    else if (size >= 2)
        HL_COPY_ENDS(2);
    else if (size == 1)
        *to = *from;
#undef HL_COPY_ENDS
}

static inline bool hl_is_ascii(hl_text text)
{
    uint64_t all = 0;
    if (text.size >= 8) {
        all = hl_read_unsigned(text.data + text.size - 8, 8);
        for (int64_t i = 0; i < text.size / 8; i++)
            all |= hl_read_unsigned(text.data + 8 * i, 8);
    }
    for (int64_t i = 0; text.size < 8 && i < text.size; i++)
        all |= (uint8_t)text.data[i];
    return (all & 0x8080808080808080) == 0;
}

bool hl_is_utf8(hl_text text);

/* Each of these writes at `to`, and returns the size of the text. */

/* A little-endian integer of 8, 16 or 32 bytes, in decimal. */
int64_t hl_write_integer(char *to, const void *integer, int64_t width, bool is_signed);

/* Sixteen bytes in lower-case hex, with hyphens. */
int64_t hl_write_uuid(char *to, const char *bytes);

/* Code points of 1, 2 or 4 bytes as UTF-8, in at most 4 bytes each. -1 if one is not Unicode. */
int64_t hl_write_utf8(char *to, const char *points, int width, int64_t count);

/* The eight lower-case hex digits of four bytes, the first of each in the low byte. */
static inline uint64_t hl_hex_digits(uint32_t bytes)
{
    uint64_t x = (bytes | (uint64_t)bytes << 16) & 0x0000ffff0000ffff;
    x = (x | x << 8) & 0x00ff00ff00ff00ff;
    x = (x >> 4 | x << 8) & 0x0f0f0f0f0f0f0f0f;
    uint64_t letters = (x + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return x + 0x3030303030303030 + letters * ('a' - '0' - 10);
}

#endif
