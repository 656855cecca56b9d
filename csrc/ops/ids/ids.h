/* Hashing columns of IDs. */
#ifndef HL_OPS_IDS_IDS_H
#define HL_OPS_IDS_IDS_H

#include <stdatomic.h>

#include "ops/ids/batch.h"
#include "ops/op.h"

void hl_id_prefix_init(hl_id_prefix *prefix, hl_text text);

/* The size of one ID's result, in bytes. */
int64_t hl_id_result_size(hl_id_function function);

/* One of the columns that follow each other in a job. */
typedef struct {
    hl_column columns[2]; /* the IDs, and room for their dictionary */
    int64_t first;        /* set by hl_id_job() */
} hl_id_chunk;

typedef struct {
    const hl_id_rule *rule;
    const int64_t *thresholds; /* a split's */
    hl_id_chunk *chunks;
    int64_t chunk_count;
    char *out;  /* a result for each ID: dense and aligned */
    bool *mask; /* receives whether each ID is missing. If NULL, a missing ID is a fault. */

    /* Set by hl_id_job(). */
    const hl_id_backend *backend;
    int64_t total;
    _Atomic int64_t first_fault;
} hl_id_work;

/*
 * The job that does `work`, which must outlive it, on the current back end. A missing ID's result
 * is zeros for a digest or a part of one, NaN, false or -1. Columns of code points are at most
 * HL_MAX_UCS4_WIDTH wide.
 */
hl_job hl_id_job(hl_id_work *work);

typedef struct {
    hl_id_problem problem;
    int64_t position;
    double inexact; /* the ID, for HL_ID_INEXACT */
} hl_id_fault;

/* After the job, the first ID that it could not hash. Such an ID leaves the results unfinished. */
hl_id_fault hl_id_first_fault(const hl_id_work *work);

typedef struct {
    hl_id_work work; /* its rule and thresholds are the parameters; the job sets the rest */
    hl_id_chunk chunk;
    hl_view ids;
} hl_id_array_work;

/*
 * The operation for an array of integers, which is the one kind of column that a GPU takes, and in
 * which no ID can be at fault. The output is dense and aligned. The rule is any but HL_ID_HEX.
 */
extern const hl_op hl_id_op;

hl_gpu_status hl_id_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views);

#endif
