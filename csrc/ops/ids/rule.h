/* What to compute for each ID. Plain data, which the bindings, the CPU and the GPU all read. */
#ifndef HL_OPS_IDS_RULE_H
#define HL_OPS_IDS_RULE_H

#include <stdint.h>

/* The text that goes before every ID, already hashed as far as whole blocks go. */
typedef struct {
    uint32_t state[4];
    uint32_t rest[16]; /* the last `size % 64` bytes, then zeros */
    uint64_t size;
} hl_id_prefix;

/* `n` is the digest's first 13 hex digits. */
typedef enum {
    HL_ID_MD5,      /* 16 bytes */
    HL_ID_HEX,      /* 32 characters of 4 bytes */
    HL_ID_NUMBER32, /* uint32: the digest's bytes from `start` */
    HL_ID_NUMBER64, /* uint64: likewise */
    HL_ID_UNIFORM,  /* float64: n / 2^52 */
    HL_ID_SAMPLE,   /* bool: n < bound */
    HL_ID_SPLIT,    /* int64: how many thresholds are at most n */
    HL_ID_BUCKET,   /* int64: n % bound, for a bound from 1 to 2^40 */
    HL_ID_FUNCTION_COUNT
} hl_id_function;

typedef struct {
    hl_id_prefix prefix;
    hl_id_function function;
    int start, big_endian; /* for the numbers */
    int64_t bound;         /* for a split, how many thresholds there are */
} hl_id_rule;

#endif
