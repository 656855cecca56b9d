#include "array/column.h"

static const char *address_of(const hl_view *view, int64_t position)
{
    int64_t offset = 0;
    for (int d = view->ndim - 1; d > 0; position /= view->shape[d--])
        offset += position % view->shape[d] * view->strides[d];
    return view->data + (offset + position * view->strides[0]);
}

static void locate_in_view(const hl_view *view, int64_t first, int count, const char **entries)
{
    int64_t length = view->shape[view->ndim - 1], stride = view->strides[view->ndim - 1];
    for (int64_t done = 0, left = length - first % length; done < count; left = length) {
        int64_t run = left < count - done ? left : count - done;
        const char *start = address_of(view, first + done);
        for (int64_t i = 0; i < run; i++)
            entries[done + i] = start + i * stride;
        done += run;
    }
}

static void apply_mask(const hl_view *mask, int64_t first, int count, const char **entries)
{
    uint8_t masked[512];
    for (int done = 0; done < count; done += sizeof masked) {
        int run = count - done < (int)sizeof masked ? count - done : (int)sizeof masked;
        hl_view_read(mask, first + done, run, masked);
        for (int i = 0; i < run; i++)
            entries[done + i] = masked[i] ? NULL : entries[done + i];
    }
}

static bool is_valid(const hl_column *column, int64_t i)
{
    uint64_t bit = column->first_bit + i;
    return !column->validity || column->validity[bit / 8] >> bit % 8 & 1;
}

/* Inlined with a constant `width`, an index is one load. */
static inline __attribute__((always_inline)) int look_up(const hl_column *column, int width,
                                                         int count, const char **entries)
{
    const hl_column values = *column->dictionary;
    bool is_signed = column->kind == HL_SIGNED;
    for (int i = 0; i < count; i++) {
        if (!entries[i])
            continue;
        int64_t index = is_signed ? hl_read_signed(entries[i], width)
                                  : (int64_t)hl_read_unsigned(entries[i], width);
        if (index < 0 || index >= values.count)
            return i;
        bool present = values.kind != HL_NOTHING && is_valid(&values, index);
        entries[i] = present ? values.entries + index * values.width : NULL;
    }
    return count;
}

int hl_column_locate(const hl_column *column, int64_t first, int count, const char **entries)
{
    int64_t width = column->width;
    if (column->view) {
        locate_in_view(column->view, first, count, entries);
    } else if (column->kind == HL_NOTHING) {
        memset(entries, 0, count * sizeof *entries);
    } else {
        const char *entry = column->entries + first * width;
        for (int i = 0; i < count; i++, entry += width)
            entries[i] = entry;
    }
    if (column->mask)
        apply_mask(column->mask, first, count, entries);
    for (int i = 0; column->validity && i < count; i++)
        entries[i] = is_valid(column, first + i) ? entries[i] : NULL;

    if (!column->dictionary)
        return count;
    return width == 1   ? look_up(column, 1, count, entries)
           : width == 2 ? look_up(column, 2, count, entries)
           : width == 4 ? look_up(column, 4, count, entries)
                        : look_up(column, 8, count, entries);
}

hl_column hl_column_of_view(hl_view *view, hl_column_kind kind)
{
    hl_view_coalesce(view);
    return (hl_column){
        .kind = kind,
        .count = hl_view_size(view),
        .width = view->itemsize,
        .bytes = hl_view_size(view) * view->itemsize,
        .entries = view->data,
        .view = hl_view_is_dense(view) ? NULL : view,
    };
}
