#include "array/view.h"

#include <stddef.h>
#include <string.h>

void hl_view_assign(hl_view *to, const hl_view *from)
{
    memcpy(to, from, offsetof(hl_view, shape));
    for (int d = 0; d < from->ndim; d++) {
        to->shape[d] = from->shape[d];
        to->strides[d] = from->strides[d];
    }
}

void hl_view_set_c_strides(hl_view *view)
{
    /* Unsigned, since the other dimensions of an empty array may be as large as they like. */
    uint64_t stride = (uint64_t)view->itemsize;
    for (int d = view->ndim - 1; d >= 0; d--) {
        view->strides[d] = (int64_t)stride;
        stride *= (uint64_t)view->shape[d];
    }
}

int64_t hl_view_size(const hl_view *view)
{
    uint64_t size = 1;
    for (int d = 0; d < view->ndim; d++)
        size *= (uint64_t)view->shape[d];
    return (int64_t)size;
}

bool hl_view_is_dense(const hl_view *view)
{
    if (hl_view_size(view) == 0)
        return true;
    int64_t stride = view->itemsize;
    for (int d = view->ndim - 1; d >= 0; d--) {
        if (view->shape[d] > 1 && view->strides[d] != stride)
            return false;
        stride *= view->shape[d];
    }
    return !view->swapped;
}

bool hl_view_same_shape(const hl_view *a, const hl_view *b)
{
    return a->ndim == b->ndim && memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0;
}

bool hl_view_same_entries(const hl_view *a, const hl_view *b)
{
    for (int d = 0; d < a->ndim; d++)
        if (a->shape[d] > 1 && a->strides[d] != b->strides[d])
            return false;
    return a->data == b->data && a->itemsize == b->itemsize;
}

typedef struct {
    uintptr_t begin, end;
} span;

static span span_of(const hl_view *view)
{
    span s = {(uintptr_t)view->data, (uintptr_t)view->data + view->itemsize};
    for (int d = 0; d < view->ndim; d++) {
        int64_t reach = (view->shape[d] - 1) * view->strides[d];
        *(reach < 0 ? &s.begin : &s.end) += reach;
    }
    return s;
}

bool hl_view_may_overlap(const hl_view *a, const hl_view *b)
{
    if (a->place != b->place || hl_view_size(a) == 0 || hl_view_size(b) == 0)
        return false;
    span x = span_of(a), y = span_of(b);
    return x.begin < y.end && y.begin < x.end;
}

bool hl_view_is_broadcast(const hl_view *view)
{
    for (int d = 0; d < view->ndim; d++)
        if (view->shape[d] > 1 && view->strides[d] == 0)
            return hl_view_size(view) > 0;
    return false;
}

void hl_view_coalesce(hl_view *view)
{
    int64_t size = hl_view_size(view);
    int kept = 0;
    for (int d = 0; size > 1 && d < view->ndim; d++) {
        int64_t length = view->shape[d], stride = view->strides[d];
        if (length == 1)
            continue;
        if (kept > 0 && view->strides[kept - 1] == length * stride)
            length *= view->shape[--kept];
        view->shape[kept] = length;
        view->strides[kept++] = stride;
    }
    if (kept == 0) {
        view->shape[kept] = size;
        view->strides[kept++] = view->itemsize;
    }
    view->ndim = kept;
}

static void reverse_dimension(hl_view *view, int d)
{
    view->data += (view->shape[d] - 1) * view->strides[d];
    view->strides[d] = -view->strides[d];
}

static void swap_with_previous_dimension(hl_view *view, int d)
{
    int64_t length = view->shape[d], stride = view->strides[d];
    view->shape[d] = view->shape[d - 1];
    view->strides[d] = view->strides[d - 1];
    view->shape[d - 1] = length;
    view->strides[d - 1] = stride;
}

void hl_view_align(hl_view *in, hl_view *out)
{
    bool empty = hl_view_size(out) == 0;
    for (int d = 0; !empty && d < out->ndim; d++) {
        if (out->strides[d] < 0) {
            reverse_dimension(in, d);
            reverse_dimension(out, d);
        }
        for (int e = d; e > 0 && out->strides[e] > out->strides[e - 1]; e--) {
            swap_with_previous_dimension(in, e);
            swap_with_previous_dimension(out, e);
        }
    }
    hl_view_coalesce(in);
    hl_view_coalesce(out);
}

/* Inlined with a constant `size`, the loops become plain loads, byte swaps and stores. */
static inline __attribute__((always_inline)) void copy_items(char *to, int64_t to_stride,
                                                             const char *from, int64_t from_stride,
                                                             int64_t count, int64_t size, bool swap)
{
    for (int64_t i = 0; i < count; i++) {
        char *item = to + i * to_stride;
        const char *source = from + i * from_stride;
        if (!swap) {
            memcpy(item, source, size);
        } else if (size <= 8) {
            uint64_t bits = 0;
            memcpy(&bits, source, size);
            bits = __builtin_bswap64(bits) >> (64 - 8 * size);
            memcpy(item, &bits, size);
        } else {
            for (int64_t byte = 0; byte < size; byte++)
                item[byte] = source[size - 1 - byte];
        }
    }
}

static void copy_run(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                     int64_t count, int64_t size, bool swap)
{
    if (!swap && to_stride == size && from_stride == size)
        memcpy(to, from, count * size);
    else if (size == 4)
        copy_items(to, to_stride, from, from_stride, count, 4, swap);
    else if (size == 8)
        copy_items(to, to_stride, from, from_stride, count, 8, swap);
    else
        copy_items(to, to_stride, from, from_stride, count, size, swap);
}

static void transfer(const hl_view *view, int64_t first, int64_t count, char *buffer, bool read)
{
    int64_t size = view->itemsize;
    if (count == 0 || size == 0)
        return;
    int last = view->ndim - 1;
    int64_t length = last < 0 ? 1 : view->shape[last];
    int64_t stride = last < 0 ? size : view->strides[last];

    int64_t index[HL_MAX_DIMS], column = first % length, rest = first / length, offset = 0;
    for (int d = last - 1; d >= 0; d--) {
        index[d] = rest % view->shape[d];
        rest /= view->shape[d];
        offset += index[d] * view->strides[d];
    }
    while (count > 0) {
        int64_t run = length - column < count ? length - column : count;
        char *entries = view->data + offset + column * stride;
        if (read)
            copy_run(buffer, size, entries, stride, run, size, view->swapped);
        else
            copy_run(entries, stride, buffer, size, run, size, view->swapped);
        buffer += run * size;
        count -= run;
        column = 0;
        for (int d = last - 1; d >= 0; d--) {
            offset += view->strides[d];
            if (++index[d] < view->shape[d])
                break;
            offset -= index[d] * view->strides[d];
            index[d] = 0;
        }
    }
}

void hl_view_read(const hl_view *view, int64_t first, int64_t count, void *buffer)
{
    transfer(view, first, count, buffer, true);
}

void hl_view_write(const hl_view *view, int64_t first, int64_t count, const void *buffer)
{
    transfer(view, first, count, (char *)buffer, false);
}
