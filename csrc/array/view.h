/* A strided array that someone else owns, on the host or on a GPU. */
#ifndef HL_ARRAY_VIEW_H
#define HL_ARRAY_VIEW_H

#include <stdbool.h>
#include <stdint.h>

enum { HL_MAX_DIMS = 64 }; /* NumPy's limit */
enum { HL_BFLOAT = 'E' };  /* the kind of bfloat16, for which NumPy has no letter */
enum { HL_HOST = -1 };     /* a place that is not a CUDA device's ordinal */

typedef struct {
    char *data;       /* the entry whose indices are all 0, at any alignment */
    int place;        /* HL_HOST, or a CUDA device's ordinal */
    char kind;        /* NumPy's letter for the dtype: 'f', 'i', 'u', 'b', ...; or HL_BFLOAT */
    bool swapped;     /* the entries' bytes are in the other order */
    int64_t itemsize; /* in bytes */
    int ndim;
    int64_t shape[HL_MAX_DIMS];
    int64_t strides[HL_MAX_DIMS]; /* in bytes, of any sign */
} hl_view;

/* Copies only the dimensions in use, which is much less than the whole struct. */
void hl_view_assign(hl_view *to, const hl_view *from);

/* Gives `view` the strides of a C-ordered array of its shape. */
void hl_view_set_c_strides(hl_view *view);

int64_t hl_view_size(const hl_view *view);

/* Whether the entries lie side by side in C order, in this machine's byte order. */
bool hl_view_is_dense(const hl_view *view);

bool hl_view_same_shape(const hl_view *a, const hl_view *b);

/* Whether two views of one shape put every entry at the same address. */
bool hl_view_same_entries(const hl_view *a, const hl_view *b);

/* Whether the two spans of addresses meet. Interleaved views do, though they share no entry. */
bool hl_view_may_overlap(const hl_view *a, const hl_view *b);

/* Whether some dimension repeats one entry, as a broadcast array's does. */
bool hl_view_is_broadcast(const hl_view *view);

/* Drops and merges dimensions, keeping the entries' C order. At least one dimension remains. */
void hl_view_coalesce(hl_view *view);

/*
 * For entrywise work on two views of one shape. Reorders the entries of both alike, so that C order
 * walks forward through `out`'s memory, and then coalesces each.
 */
void hl_view_align(hl_view *in, hl_view *out);

/*
 * Copy entries [first, first + count), counted in C order, between a host view and a dense buffer
 * in this machine's byte order. Coalesce the view first for speed.
 */
void hl_view_read(const hl_view *view, int64_t first, int64_t count, void *buffer);
void hl_view_write(const hl_view *view, int64_t first, int64_t count, const void *buffer);

#endif
