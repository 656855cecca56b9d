/*
 * The readers of the commonest columns, whose entries lie side by side. They are plain loops, which
 * the compiler vectorises for each back end. Each checks a whole batch at once, and if in doubt
 * returns false, which leaves it to read.c to find the ID at fault.
 */
#ifndef HL_OPS_IDS_READ_DENSE_H
#define HL_OPS_IDS_READ_DENSE_H

#include "hash/lanes.h"
#include "ops/ids/batch.h"

HL_INLINE bool is_all_ascii(const char *restrict text, int64_t size)
{
    const int64_t vector = sizeof(hl_lanes);
    if (size < vector)
        return hl_is_ascii((hl_text){text, size});
    hl_lanes all = hl_load(text) | hl_load(text + size - vector);
    for (int64_t i = (int64_t)(-(uintptr_t)text % vector); i <= size - vector; i += vector)
        all |= hl_load(text + i);
    return hl_is_ascii((hl_text){(const char *)&all, vector});
}

HL_INLINE void read_range(const hl_column *column, int64_t first, hl_id_batch *restrict batch)
{
    uint64_t step = column->step, next = column->begin + first * step;
    for (int64_t i = 0, count = batch->count; i < count; i++, next += step)
        memcpy(batch->scratch + 8 * i, &next, 8);
    batch->integers = batch->scratch;
}

HL_INLINE void read_32_bits(const char *restrict entries, hl_id_batch *restrict batch)
{
    uint64_t sign = (uint64_t)batch->is_signed << 31;
    for (int64_t i = 0, count = batch->count; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, entries + 4 * i, 4);
        uint64_t integer = (bits ^ sign) - sign;
        memcpy(batch->scratch + 8 * i, &integer, 8);
    }
    batch->integers = batch->scratch;
}

/* Code points are nearly always ASCII, and then narrow to padded bytes in one sweep. */
HL_INLINE bool read_code_points(const char *restrict points, int64_t length, hl_id_batch *batch)
{
    int count =
        batch->count * length > HL_ID_SCRATCH ? (int)(HL_ID_SCRATCH / length) : batch->count;
    char *restrict bytes = batch->scratch;
    uint32_t all = 0;
    for (int64_t i = 0; i < count * length; i++) {
        uint32_t point;
        memcpy(&point, points + 4 * i, 4);
        all |= point;
        bytes[i] = (char)point;
    }
    if (all >= 0x80)
        return false;
    batch->count = count;
    for (int i = 0; i < count; i++, bytes += length)
        hl_id_put_text(batch, i, (hl_text){bytes, hl_unpadded_size(bytes, length)});
    return true;
}

HL_INLINE int64_t offset_at(const char *offsets, int width, int64_t i)
{
    int32_t narrow;
    memcpy(&narrow, offsets + i * width, 4);
    return width == 4 ? narrow : hl_read_signed(offsets + i * width, 8);
}

HL_INLINE bool read_offsets(const hl_column *column, int width, const char *restrict offsets,
                            hl_id_batch *restrict batch)
{
    const char *characters = column->characters;
    int64_t count = batch->count, signs = 0;
    for (int line = 0; line < width * HL_ID_BATCH; line += 64)
        hl_prefetch(offsets, width * HL_ID_BATCH + line);
    for (int64_t i = 0; i < count; i++) {
        int64_t begin = offset_at(offsets, width, i), end = offset_at(offsets, width, i + 1);
        int64_t size = (int64_t)((uint64_t)end - begin);
        signs |= end | size;
        hl_id_put_text(batch, i, (hl_text){(const char *)((uintptr_t)characters + begin), size});
    }
    int64_t begin = offset_at(offsets, width, 0), end = offset_at(offsets, width, count);
    return (signs | begin) >= 0 && begin >= column->begin && end <= column->end &&
           (!column->is_utf8 || is_all_ascii(characters + begin, end - begin));
}

/* A batch's longer texts nearly always lie close together in one buffer. */
HL_INLINE bool read_string_views(const hl_column *column, const char *restrict entries,
                                 hl_id_batch *restrict batch)
{
    int64_t count = batch->count, buffer = 0;
    for (int64_t i = 0; i < count; i++) {
        if (offset_at(entries, 4, 4 * i) > HL_SHORT_VIEW) {
            buffer = offset_at(entries, 4, 4 * i + 2);
            break;
        }
    }
    if (buffer < 0 || (buffer > 0 && buffer >= column->buffer_count))
        return false;
    uintptr_t characters = column->buffer_count ? (uintptr_t)column->buffers[buffer] : 0;

    uint32_t lowest = UINT32_MAX, highest = 0, signs = 0, strays = 0, inline_bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t view[4]; /* the size, then the text, or else its start, its buffer and its place */
        for (int word = 0; word < 4; word++)
            memcpy(&view[word], entries + 16 * i + 4 * word, 4);
        uint32_t is_long = 0U - (view[0] > HL_SHORT_VIEW), begin = view[3] & is_long;
        uint32_t low = begin | ~is_long, high = (begin + view[0]) & is_long;
        signs |= view[0] | begin;
        strays |= (view[2] ^ (uint32_t)buffer) & is_long;
        inline_bytes |= (view[1] | view[2] | view[3]) & ~is_long;
        lowest = low < lowest ? low : lowest;
        highest = high > highest ? high : highest;
        uintptr_t own = (uintptr_t)entries + 16 * i + 4;
        hl_id_put_text(batch, i,
                       (hl_text){(const char *)(is_long ? characters + begin : own), view[0]});
    }
    if (signs >> 31 || strays || (column->is_utf8 && inline_bytes & 0x80808080))
        return false;
    if (highest == 0)
        return true;
    if (buffer >= column->buffer_count ||
        highest > hl_read_signed(column->buffer_sizes + 8 * buffer, 8))
        return false;
    /* Texts that a filter or a sort has scattered are quicker to check one by one. */
    return !column->is_utf8 || (highest - lowest < 256 * count &&
                                is_all_ascii((const char *)characters + lowest, highest - lowest));
}

static bool read_dense(const hl_column *column, int64_t first, hl_id_batch *batch)
{
    if (column->kind == HL_RANGE) {
        read_range(column, first, batch);
        return true;
    }
    if (column->kind == HL_NOTHING)
        return false;
    const char *entries = column->entries + first * column->width;
    switch (column->kind) {
    case HL_SIGNED:
    case HL_UNSIGNED:
        if (column->width == 8)
            batch->integers = entries;
        else if (column->width == 4)
            read_32_bits(entries, batch);
        return batch->integers != NULL;
    case HL_OFFSETS:
        return column->width == 4 ? read_offsets(column, 4, entries, batch)
                                  : read_offsets(column, 8, entries, batch);
    case HL_STRING_VIEWS:
        return read_string_views(column, entries, batch);
    case HL_PADDED_UCS4:
        return read_code_points(entries, column->width / 4, batch);
    default:
        return false;
    }
}

#endif
