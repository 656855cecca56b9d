/* Blocks of a random table. */
#ifndef HL_OPS_TABLE_TABLE_H
#define HL_OPS_TABLE_TABLE_H

#include <stdalign.h>

#include "hash/truncated.h"
#include "ops/op.h"

/* Which entries are wanted, and in what form. */
typedef struct {
    uint32_t key[4];
    bool normal;
    double offset, scale, cap;          /* entry t becomes min(offset + scale * t, cap) */
    uint64_t first_row, row_step;       /* where there are no IDs; rows wrap at 2^64 */
    uint64_t first_column, column_step; /* columns do not wrap, and their step is not 0 */
    int64_t columns;
    hl_truncation truncation; /* of normal entries */
} hl_table_block;

typedef struct {
    hl_table_block block; /* the parameters; the job sets the rest */
    bool has_ids, dense_out;
    hl_view ids, out;
    int64_t digests; /* in each row */
} hl_table_work;

/*
 * The output holds float32 or float64: whole rows of the block, in C order, whatever its shape. The
 * input is optional, and holds an integer ID for each of those rows.
 */
extern const hl_op hl_table_op;

hl_gpu_status hl_table_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views);

/* Finds the run of k that a normal block's bounds leave. Its count is 0 if they leave none. */
hl_truncation hl_table_truncate(int size, double mean, double std, double low, double high);

/* ---- For operations that are built on a table's digests ---- */

/* Digests: whole batches of every back end, which fit the first-level cache with their messages. */
enum { HL_TABLE_CHUNK = 384 };

/* Message i is the key, rows[i] and groups[i]. There is room for a vector's store to run over. */
typedef struct {
    alignas(64) uint64_t rows[HL_TABLE_CHUNK + 8];
    alignas(64) uint64_t groups[HL_TABLE_CHUNK + 8];
} hl_table_messages;

/* Hashes at most a chunk on the current back end. Both arrays are overwritten past `count`. */
void hl_table_hash(const uint32_t key[4], hl_table_messages *messages, int64_t count,
                   uint32_t digests[HL_TABLE_CHUNK][4]);

/* Two dense arrays with an entry for each of a block's, which are about to be read and written. */
typedef struct {
    const char *in, *out;
    int64_t itemsize;
} hl_table_arrays;

/* Some of a block's entries, counted in C order. */
typedef struct {
    int64_t first, count;
} hl_table_span;

/*
 * Takes a block as one of 16-bit words in consecutive columns, and gives those that the chunk from
 * digest `first` holds, up to digest `end`. `first` is a multiple of the chunk. Of `work` it reads
 * the block's key, rows and columns, the IDs and `digests`. Meanwhile it fetches those
 * words' entries of `arrays` into the cache.
 */
hl_table_span hl_table_shorts(const hl_table_work *work, int64_t first, int64_t end,
                              hl_table_arrays arrays, uint16_t words[8 * HL_TABLE_CHUNK]);

/* Reads some of a view's integers as 64 bits of two's complement. */
void hl_table_read_ids(const hl_view *view, int64_t first, int64_t count, uint64_t *ids);

/* ---- For the back ends ---- */

typedef struct {
    hl_task *fill; /* The items are digests, row after row. The context is an hl_table_work. */
    __typeof__(hl_table_hash) *hash;
    __typeof__(hl_table_shorts) *shorts;
} hl_table_backend;

extern const hl_table_backend hl_table_avx512, hl_table_avx2, hl_table_portable;

/* The message's words that a row of the block fixes: the row's two, and the groups' high one. */
enum { HL_TABLE_ROW_WORDS = 0xb0 };

/* The steps before this one add to a word of the state that no group has yet changed. */
enum { HL_TABLE_ROW_STEPS = 10 };

/*
 * All that those words decide. An addend is as much of a step's sum as the row fixes. It is set for
 * the early steps that remain, and for the later ones that read a word of the row.
 */
typedef struct {
    uint32_t state[4]; /* before the step that first reads the group */
    uint32_t addends[64];
} hl_table_row;

/* Works in ordinary registers, which the vectors leave idle. `group` is any of the block's. */
void hl_table_prepare_rows(const uint32_t key[4], uint64_t group, const uint64_t *rows,
                           int64_t count, hl_table_row *prepared);

#endif
