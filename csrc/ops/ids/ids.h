/* Hashing columns of IDs. */
#ifndef HL_OPS_IDS_IDS_H
#define HL_OPS_IDS_IDS_H

#include <stdatomic.h>

#include "ops/ids/batch.h"
#include "ops/ids/part.h"
#include "ops/op.h"

void hl_id_prefix_init(hl_id_prefix *prefix, hl_text text);

/* The size of one ID's result, in bytes. */
int64_t hl_id_result_size(hl_id_function function);

/*
 * The size of a result in the form that data frames hold. Hex digits take a byte each, and a
 * split's index takes the fewest bytes that pandas would give it as a category's code.
 */
int64_t hl_id_compact_size(const hl_id_rule *rule);

typedef struct {
    const hl_id_rule *rule;
    const int64_t *thresholds; /* a split's */
    const hl_id_part *parts;   /* more than one make keys */
    int part_count;
    int64_t first, count; /* the positions to hash */

    /* These two begin at position 0. */
    char *out;                 /* a result for each ID: dense and aligned */
    _Atomic uint64_t *missing; /* zeros, in which it sets each missing ID's bit. If NULL, such an ID
                                  is a fault. */
    bool compact;

    /* Set by hl_id_job(). */
    const hl_id_backend *backend;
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
    int part;
    double inexact; /* the ID, for HL_ID_INEXACT */
} hl_id_fault;

/* After the job, the first ID that it could not hash. Such an ID leaves the results unfinished. */
hl_id_fault hl_id_first_fault(const hl_id_work *work);

typedef struct {
    hl_id_work work; /* its rule and thresholds are the parameters; the job sets the rest */
    hl_id_part part;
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
