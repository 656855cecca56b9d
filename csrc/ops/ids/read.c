/* From any column's entries to a batch of integers or texts. read_dense.h has the shortcuts. */
#include "ops/ids/batch.h"

#define INLINE static inline __attribute__((always_inline))

static const hl_text empty = {"", 0};

static void stop(hl_id_batch *batch, int at, hl_id_problem problem)
{
    batch->count = at;
    batch->problem = problem;
}

static void mark_missing(hl_id_batch *batch, int i)
{
    batch->missing[i] = batch->any_missing = true;
    hl_id_put_text(batch, i, empty);
}

static void put_integer(hl_id_batch *batch, int i, uint64_t integer)
{
    memcpy(batch->scratch + 8 * i, &integer, 8);
}

/* The readers below are inlined with a constant `width`, which makes each entry one load. */

INLINE uint64_t read_bits(const char *entry, int width, bool swapped)
{
    uint64_t bits = hl_read_unsigned(entry, width);
    return swapped ? __builtin_bswap64(bits) >> (64 - 8 * width) : bits;
}

INLINE uint64_t widen(uint64_t bits, int width, bool is_signed)
{
    uint64_t sign = (uint64_t)is_signed << (8 * width - 1);
    return (bits ^ sign) - sign;
}

INLINE void read_integers(int width, bool swapped, const char **entries, hl_id_batch *batch)
{
    bool is_signed = batch->is_signed;
    for (int i = 0, count = batch->count; i < count; i++) {
        uint64_t bits = entries[i] ? read_bits(entries[i], width, swapped) : 0;
        put_integer(batch, i, widen(bits, width, is_signed));
        if (!entries[i])
            mark_missing(batch, i);
    }
}

INLINE void read_floats(int width, bool swapped, const char **entries, hl_id_batch *batch)
{
    for (int i = 0, count = batch->count; i < count; i++) {
        int64_t integer = 0;
        hl_id_problem problem = HL_ID_MISSING;
        if (entries[i]) {
            union {
                uint64_t bits;
                float float32;
                double float64;
            } x = {read_bits(entries[i], width, swapped)};
            batch->last_float = width == 4 ? x.float32 : x.float64;
            problem = hl_float_to_integer(batch->last_float, width, &integer);
        }
        put_integer(batch, i, integer);
        if (problem == HL_ID_MISSING) {
            mark_missing(batch, i);
        } else if (problem) {
            stop(batch, i, problem);
            return;
        }
    }
}

static void read_numbers(const hl_column *column, const char **entries, hl_id_batch *batch)
{
    bool swapped = column->view && column->view->swapped;
    batch->integers = batch->scratch;
    if (column->kind == HL_FLOATS && column->width == 4)
        read_floats(4, swapped, entries, batch);
    else if (column->kind == HL_FLOATS)
        read_floats(8, swapped, entries, batch);
    else if (column->width == 1)
        read_integers(1, swapped, entries, batch);
    else if (column->width == 2)
        read_integers(2, swapped, entries, batch);
    else if (column->width == 4)
        read_integers(4, swapped, entries, batch);
    else
        read_integers(8, swapped, entries, batch);
}

/* Most wide integers are small ones from a database's NUMBER(38), and can take the fast way. */
static bool all_fit_64_bits(int64_t width, const char **entries, const hl_id_batch *batch)
{
    uint64_t excess = 0;
    for (int i = 0; i < batch->count; i++) {
        uint64_t sign = entries[i] && batch->is_signed ? hl_read_signed(entries[i], 8) >> 63 : 0;
        for (int at = 8; entries[i] && at < width; at += 8)
            excess |= hl_read_unsigned(entries[i] + at, 8) ^ sign;
    }
    return excess == 0;
}

INLINE hl_id_problem from_offsets(const hl_column *column, int width, const char *entry,
                                  hl_text *text)
{
    int64_t begin = hl_read_signed(entry, width), end = hl_read_signed(entry + width, width);
    if (begin < column->begin || end < begin || end > column->end)
        return HL_ID_CORRUPT;
    *text = (hl_text){column->characters + begin, end - begin};
    return HL_ID_FINE;
}

INLINE hl_id_problem from_string_view(const hl_column *column, const char *entry, hl_text *text)
{
    *text = (hl_text){entry + 4, hl_read_signed(entry, 4)};
    if (text->size <= HL_SHORT_VIEW)
        return text->size < 0 ? HL_ID_CORRUPT : HL_ID_FINE;
    int64_t buffer = hl_read_signed(entry + 8, 4), begin = hl_read_signed(entry + 12, 4);
    if (buffer < 0 || buffer >= column->buffer_count || begin < 0 ||
        begin + text->size > hl_read_signed(column->buffer_sizes + 8 * buffer, 8))
        return HL_ID_CORRUPT;
    text->data = (const char *)column->buffers[buffer] + begin;
    return HL_ID_FINE;
}

/* The text of an entry. It may be written at `spare`. */
INLINE hl_id_problem decode(const hl_column *column, hl_column_kind kind, int64_t width,
                            const char *entry, char *spare, hl_text *text)
{
    switch (kind) {
    case HL_OFFSETS:
        return from_offsets(column, (int)width, entry, text);
    case HL_STRING_VIEWS:
        return from_string_view(column, entry, text);
    case HL_TEXTS:
        memcpy(text, entry, sizeof *text);
        return text->data ? HL_ID_FINE : HL_ID_MISSING;
    case HL_BYTES:
        *text = (hl_text){entry, width};
        return HL_ID_FINE;
    case HL_PADDED_BYTES:
        *text = (hl_text){entry, hl_unpadded_size(entry, width)};
        return HL_ID_FINE;
    case HL_PADDED_UCS4: {
        int64_t points = (hl_unpadded_size(entry, width) + 3) / 4;
        *text = (hl_text){spare, hl_write_utf8(spare, entry, 4, points)};
        return text->size < 0 ? HL_ID_NOT_UNICODE : HL_ID_FINE;
    }
    case HL_UUIDS:
        *text = (hl_text){spare, hl_write_uuid(spare, entry)};
        return HL_ID_FINE;
    default:
        *text = (hl_text){spare, hl_write_integer(spare, entry, width, column->kind == HL_SIGNED)};
        return HL_ID_FINE;
    }
}

INLINE void read_texts(const hl_column *shared, hl_column_kind kind, int64_t width,
                       const char **entries, hl_id_batch *batch)
{
    const hl_column column = *shared; /* so that no store below can seem to change it */
    int64_t room = kind == HL_PADDED_UCS4 ? width
                   : kind == HL_UUIDS     ? HL_UUID_TEXT
                                          : HL_INTEGER_TEXT;
    if (batch->count * room > HL_ID_SCRATCH)
        batch->count = (int)(HL_ID_SCRATCH / room);
    for (int i = 0, count = batch->count; i < count; i++) {
        hl_id_problem problem = HL_ID_MISSING;
        hl_text text = empty;
        if (entries[i])
            problem = decode(&column, kind, width, entries[i], batch->scratch + i * room, &text);
        if (!problem && column.is_utf8 && !hl_is_ascii(text) && !hl_is_utf8(text))
            problem = HL_ID_NOT_UNICODE;
        hl_id_put_text(batch, i, text);
        if (problem == HL_ID_MISSING) {
            mark_missing(batch, i);
        } else if (problem) {
            stop(batch, i, problem);
            return;
        }
    }
}

/* Marks the entries that a dense reader took, although the column's bitmap has them as null. */
static void read_validity(const hl_column *column, int64_t first, hl_id_batch *batch)
{
    uint64_t begin = column->first_bit + first, end = begin + batch->count;
    for (uint64_t byte = begin / 8; 8 * byte < end; byte++) {
        for (unsigned nulls = column->validity[byte] ^ 0xff; nulls; nulls &= nulls - 1) {
            uint64_t bit = 8 * byte + __builtin_ctz(nulls);
            if (bit >= begin && bit < end)
                mark_missing(batch, (int)(bit - begin));
        }
    }
}

/* Likewise for those that its mask hides. */
static void read_mask(const hl_column *column, int64_t first, hl_id_batch *batch)
{
    uint8_t masked[HL_ID_BATCH];
    hl_view_read(column->mask, first, batch->count, masked);
    for (int i = 0; i < batch->count; i++)
        if (masked[i])
            mark_missing(batch, i);
}

void hl_id_read(const hl_id_backend *backend, const hl_column *column, int64_t first, int count,
                hl_id_batch *batch)
{
    const hl_column *values = column->dictionary ? column->dictionary : column;
    stop(batch, count, HL_ID_FINE);
    batch->integers = NULL;
    batch->is_signed = values->kind != HL_UNSIGNED;
    batch->any_missing = false;
    memset(batch->missing, 0, count);
    if (!column->view && !column->dictionary && backend->read_dense(column, first, batch)) {
        if (column->validity)
            read_validity(column, first, batch);
        if (column->mask)
            read_mask(column, first, batch);
        return;
    }

    const char *entries[HL_ID_BATCH];
    int located = hl_column_locate(column, first, count, entries);
    if (located < count)
        stop(batch, located, HL_ID_CORRUPT);

    int64_t width = values->width;
    switch (values->kind) {
    case HL_OFFSETS:
        if (width == 4)
            read_texts(values, HL_OFFSETS, 4, entries, batch);
        else
            read_texts(values, HL_OFFSETS, 8, entries, batch);
        break;
    case HL_STRING_VIEWS:
        read_texts(values, HL_STRING_VIEWS, width, entries, batch);
        break;
    case HL_TEXTS:
        read_texts(values, HL_TEXTS, width, entries, batch);
        break;
    case HL_PADDED_BYTES:
        read_texts(values, HL_PADDED_BYTES, width, entries, batch);
        break;
    case HL_SIGNED:
    case HL_UNSIGNED:
    case HL_FLOATS:
        if (width <= 8 || all_fit_64_bits(width, entries, batch)) {
            read_numbers(values, entries, batch);
            break;
        }
        __attribute__((fallthrough));
    default:
        read_texts(values, values->kind, width, entries, batch);
    }
}
