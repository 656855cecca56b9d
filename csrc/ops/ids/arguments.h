/* The kernel that hashes integer IDs. */
#ifndef HL_OPS_IDS_ARGUMENTS_H
#define HL_OPS_IDS_ARGUMENTS_H

#include "gpu/arguments.h"
#include "ops/ids/rule.h"

/* Thresholds travel in the argument, so a launch allocates nothing and a graph can capture it. */
enum { HL_GPU_THRESHOLDS = 256 };

typedef struct {
    hl_strided ids;
    char *out; /* dense, and aligned to a result's words */
    int64_t count;
    int itemsize, is_signed; /* of the IDs */
    int add;           /* to what `out` holds: a split with more thresholds takes more passes */
    hl_id_rule rule;   /* any but HL_ID_HEX */
    double reciprocal; /* of the number of buckets */
    int64_t thresholds[HL_GPU_THRESHOLDS];
} hl_ids_args;

#endif
