/* A few hundred IDs on their way: read from a column, hashed, and turned into results. */
#ifndef HL_OPS_IDS_BATCH_H
#define HL_OPS_IDS_BATCH_H

#include <stdalign.h>

#include "array/column.h"
#include "cpu/prefetch.h"
#include "ops/ids/rule.h"
#include "ops/ids/text.h"

enum {
    HL_ID_BATCH = 384, /* a multiple of every back end's lanes times ways */
    HL_ID_SCRATCH = HL_ID_BATCH * HL_INTEGER_TEXT,
    HL_MAX_UCS4_WIDTH = HL_ID_SCRATCH / 16, /* bytes: a batch then still fills a vector */
    HL_SHORT_VIEW = 12, /* bytes of text that an Arrow string view holds in itself */
};

typedef struct {
    int count;
    hl_id_problem problem; /* with the ID after the last, if that cut the batch short */
    double last_float;     /* that ID, if it is an inexact float */

    /*
     * The IDs are 64-bit integers, at any alignment, or else texts. A missing ID may hold any
     * value, since its result is overwritten.
     */
    const char *integers;
    bool is_signed, any_missing;
    bool missing[HL_ID_BATCH];
    alignas(64) const char *starts[HL_ID_BATCH];
    alignas(64) int64_t sizes[HL_ID_BATCH];

    alignas(64) uint32_t digests[4][HL_ID_BATCH];
    alignas(64) char scratch[HL_ID_SCRATCH]; /* integers and texts that the column lacks as such */
} hl_id_batch;

/* A text's two fields are kept apart, so that a vector can hold many of either. */
static inline hl_text hl_id_text_at(const hl_id_batch *batch, int64_t i)
{
    return (hl_text){batch->starts[i], batch->sizes[i]};
}

static inline void hl_id_put_text(hl_id_batch *batch, int64_t i, hl_text text)
{
    batch->starts[i] = text.data;
    batch->sizes[i] = text.size;
}

/* These fill the digests. Multi-buffer MD5 does the work, with one ID in each lane. */
typedef void hl_id_hasher(const hl_id_prefix *prefix, hl_id_batch *batch);

typedef struct {
    /* Tries to read all of a batch at once, nulls too, from a column with no view or dictionary. */
    bool (*read_dense)(const hl_column *column, int64_t first, hl_id_batch *batch);
    hl_id_hasher *hash_integers, *hash_texts;
    /* Writes the digests' results to `out`, which is aligned for them. */
    void (*finish)(const hl_id_rule *rule, const int64_t *thresholds, const hl_id_batch *batch,
                   void *out);
} hl_id_backend;

extern const hl_id_backend hl_id_avx512, hl_id_avx2, hl_id_portable;

/* Reads up to `count` IDs from `first`, and at least one unless that one has a problem. */
void hl_id_read(const hl_id_backend *backend, const hl_column *column, int64_t first, int count,
                hl_id_batch *batch);

/* For a batch of one text, which ordinary registers finish sooner than a vector does. */
hl_id_hasher hl_id_hash_one;

#endif
