/* A column of IDs in host memory that someone else owns. */
#ifndef HL_ARRAY_COLUMN_H
#define HL_ARRAY_COLUMN_H

#include <string.h>

#include "array/view.h"

typedef struct {
    const char *data;
    int64_t size;
} hl_text;

/* What an entry of `width` bytes is. */
typedef enum {
    HL_SIGNED,       /* an integer of 1, 2, 4, 8, 16 or 32 bytes */
    HL_UNSIGNED,     /* likewise */
    HL_FLOATS,       /* of 4 or 8 bytes. NaN is missing. */
    HL_BYTES,        /* the text itself */
    HL_PADDED_BYTES, /* the text, then zeros */
    HL_PADDED_UCS4,  /* code points, then zeros */
    HL_UUIDS,        /* 16 bytes */
    HL_OFFSETS,      /* where its text begins in `characters`, and the one before it ends */
    HL_STRING_VIEWS, /* Arrow's: a short text, or the place of a longer one in `buffers` */
    HL_TEXTS,        /* an hl_text. NULL data is missing. */
    HL_RANGE,        /* there are no entries: ID i is the int64 `begin + i * step` */
    HL_NOTHING,      /* there are no entries: all IDs are missing */
} hl_column_kind;

typedef struct hl_column {
    hl_column_kind kind;
    bool is_utf8; /* the texts claim to be, and must be */
    int64_t count, width;
    int64_t bytes;         /* roughly how much text there is, to share the work out */
    int64_t ticks_per_day; /* if not 0, the entries are signed integers that count time from 1970 */

    /* The entries lie side by side, at any alignment, unless there is a view of them. */
    const char *entries;
    const hl_view *view; /* coalesced. Only numbers of up to 8 bytes may be swapped. */

    /* Either may mark entries as missing, and what those hold is then ignored. */
    const hl_view *mask;     /* of bools, true for missing */
    const uint8_t *validity; /* of bits from `first_bit`, 0 for missing */
    int64_t first_bit;

    const struct hl_column *dictionary; /* if set, the entries are indices into this column */
    const char *characters;             /* HL_OFFSETS: bytes [begin, end) may be read */
    int64_t begin, end, step;
    const void *const *buffers; /* HL_STRING_VIEWS */
    const char *buffer_sizes;   /* an int64 for each */
    int64_t buffer_count;
} hl_column;

/* The column of a host view's entries, in C order. It coalesces the view, and may refer to it. */
hl_column hl_column_of_view(hl_view *view, hl_column_kind kind);

/* Why an ID cannot be hashed. */
typedef enum {
    HL_ID_FINE,
    HL_ID_MISSING,
    HL_ID_INEXACT,      /* a float that is not whole, or is too large to tell integers apart */
    HL_ID_NOT_UNICODE,  /* a surrogate, a code point above U+10FFFF, or malformed UTF-8 */
    HL_ID_CORRUPT,      /* an offset or an index that points outside its buffer */
    HL_ID_NOT_DATE,     /* it was to be read as a date, but is of another type */
    HL_ID_NOT_MIDNIGHT, /* a timestamp that is no date */
    HL_ID_FAR_DATE,     /* a date outside the years 1 to 9999 */
    HL_ID_NOT_UUID,     /* it was to be read as a UUID, but is none */
    HL_ID_NO_MEMORY,    /* there is no room for its text */
    HL_ID_PROBLEM_COUNT
} hl_id_problem;

/* An integer of 1, 2, 4 or 8 bytes, at any alignment. */
static inline uint64_t hl_read_unsigned(const char *entry, int64_t width)
{
    uint64_t bits = 0;
    memcpy(&bits, entry, width);
    return bits;
}

static inline int64_t hl_read_signed(const char *entry, int64_t width)
{
    int spare = 64 - 8 * (int)width;
    return (int64_t)(hl_read_unsigned(entry, width) << spare) >> spare;
}

/*
 * The addresses of entries [first, first + count), through the dictionary if there is one, with
 * NULL for those marked as missing. Returns how many there are before the first index that is out
 * of range.
 */
int hl_column_locate(const hl_column *column, int64_t first, int count, const char **entries);

#endif
