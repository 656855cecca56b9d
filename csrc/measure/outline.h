/*
 * An outline is the message that holds a tree's names and none of its values. Ranks exchange
 * outlines until all number the names alike; after that, only numbers travel.
 *
 *     int64 count | count entries | the names, end to end | zeros up to a multiple of 8 bytes
 *
 * Every message of this folder is in this machine's byte order, and lies at a multiple of 8 bytes.
 */
#ifndef HL_MEASURE_OUTLINE_H
#define HL_MEASURE_OUTLINE_H

#include "measure/tree.h"

typedef struct {
    int64_t parent;
    int64_t name_end;
} hl_outline_entry;

/* A checked view of an outline that someone else owns. */
typedef struct {
    int64_t count;
    const hl_outline_entry *entries;
    const char *names;
} hl_outline;

/* The bytes that hl_outline_write fills. */
int64_t hl_outline_size(const hl_tree *tree);
void hl_outline_write(const hl_tree *tree, void *message);

/* Checks that `message` is exactly one outline. */
hl_measure_status hl_outline_parse(const void *message, int64_t size, hl_outline *outline);

hl_name hl_outline_name(const hl_outline *outline, int64_t node);

/* Adds to `tree`, in order, the names that it lacks from any number of outlines laid end to end. */
hl_measure_status hl_outline_unite(hl_tree *tree, const void *messages, int64_t size);

/*
 * Sets `places[i]` to the number that `shared` gives to node i of `own`, or to HL_NO_NODE. Adds the
 * names that `shared` lacks, and their ancestors, to the empty tree `missing`.
 */
hl_measure_status hl_outline_locate(const hl_outline *own, const hl_outline *shared,
                                    int64_t *places, hl_tree *missing);

#endif
