/*
 * IDs whose text must be made before it can be hashed: keys of several parts, dates, and UUIDs in
 * another form than their own. One batch is made at a time, so no column is ever copied.
 */
#ifndef HL_OPS_IDS_KEYS_KEYS_H
#define HL_OPS_IDS_KEYS_KEYS_H

#include "ops/ids/batch.h"
#include "ops/ids/part.h"

/* One thread's room for the texts. */
typedef struct hl_key_reader hl_key_reader;

/* NULL if there is no memory. The parts must outlive it. */
hl_key_reader *hl_key_reader_new(const hl_id_backend *backend, const hl_id_part *parts, int count);
void hl_key_reader_free(hl_key_reader *reader);

/* Does what hl_id_read() does for a column. The texts last until the next call. */
void hl_key_read(hl_key_reader *reader, int64_t first, int count, hl_id_batch *batch);

/* After the reading of just one key, the first part in which it had this problem. */
int hl_key_culprit(const hl_key_reader *reader, hl_id_problem problem);

/*
 * The loops that gain from wide vectors. The first two turn a batch's integers into its texts, for
 * each of which they use up to four words of `slots`.
 */
typedef struct {
    void (*spell_integers)(hl_id_batch *batch, uint64_t *slots);
    /* Returns whether all are dates. The texts of those that are not mean nothing. */
    bool (*spell_dates)(hl_id_batch *batch, int64_t ticks_per_day, uint64_t *slots);
    int64_t (*count_marks)(const char *text, int64_t size); /* of '/' and '~' */
} hl_key_backend;

extern const hl_key_backend hl_key_avx512, hl_key_avx2, hl_key_portable;

#endif
