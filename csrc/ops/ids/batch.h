/* A few hundred IDs on their way: read from a column, hashed, and turned into results. */
#ifndef HL_OPS_IDS_BATCH_H
#define HL_OPS_IDS_BATCH_H

#include <stdalign.h>

#include "array/column.h"
#include "ops/ids/rule.h"
#include "ops/ids/text.h"

enum {
    HL_ID_BATCH = 384, /* a multiple of every back end's lanes times ways */
    HL_ID_SCRATCH = HL_ID_BATCH * HL_INTEGER_TEXT,
    HL_MAX_UCS4_WIDTH = HL_ID_SCRATCH / 16, /* bytes: a batch then still fills a vector */
};

typedef struct {
    int count;
    hl_id_problem problem; /* with the ID after the last, if that cut the batch short */
    double last_float;     /* that ID, if it is an inexact float */

    /* The IDs are 64-bit integers, at any alignment, or else texts. Missing ones are 0 or empty. */
    const char *integers;
    bool is_signed, any_missing;
    bool missing[HL_ID_BATCH];
    hl_text texts[HL_ID_BATCH];

    alignas(64) uint32_t digests[4][HL_ID_BATCH];
    alignas(64) char scratch[HL_ID_SCRATCH]; /* integers and texts that the column lacks as such */
} hl_id_batch;

/* Reads up to `count` IDs from `first`, and at least one unless that one has a problem. */
void hl_id_read(const hl_column *column, int64_t first, int count, hl_id_batch *batch);

/* These fill the digests. Multi-buffer MD5 does the work, with one ID in each lane. */
typedef void hl_id_hasher(const hl_id_prefix *prefix, hl_id_batch *batch);

typedef struct {
    hl_id_hasher *hash_integers, *hash_texts;
    /* Writes the digests' results to `out`, which is aligned for them. */
    void (*finish)(const hl_id_rule *rule, const int64_t *thresholds, const hl_id_batch *batch,
                   void *out);
} hl_id_backend;

extern const hl_id_backend hl_id_avx512, hl_id_avx2, hl_id_portable;

/* For a batch of one text, which ordinary registers finish sooner than a vector does. */
hl_id_hasher hl_id_hash_one;

#endif
