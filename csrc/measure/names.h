/*
 * A message of names holds a tree's names and none of its values. Ranks exchange these messages
 * until all number the names alike; after that, only numbers travel.
 *
 *     int64 count | count entries | the names, end to end | zeros up to a multiple of 8 bytes
 *
 * Every message of this folder is in this machine's byte order, and lies at a multiple of 8 bytes.
 */
#ifndef HL_MEASURE_NAMES_H
#define HL_MEASURE_NAMES_H

#include "measure/tree.h"

typedef struct {
    int64_t parent;
    int64_t name_end;
} hl_name_entry;

/* A checked view of a message that someone else owns. */
typedef struct {
    int64_t count;
    const hl_name_entry *entries;
    const char *text;
} hl_names;

/* Returns the number of bytes that hl_names_write fills. */
int64_t hl_names_size(const hl_tree *tree);
void hl_names_write(const hl_tree *tree, void *message);

/* Checks that `message` is exactly one message of names. */
hl_measure_status hl_names_parse(const void *message, int64_t size, hl_names *names);

hl_name hl_names_get(const hl_names *names, int64_t node);

/* Adds to `tree`, in order, the names that it lacks from any number of messages laid end to end. */
hl_measure_status hl_names_unite(hl_tree *tree, const void *messages, int64_t size);

/*
 * Sets `places[i]` to the number that `shared` gives to node i of `own`, or to HL_NO_NODE. Adds the
 * names that `shared` lacks, and their ancestors, to the empty tree `missing`.
 */
hl_measure_status hl_names_locate(const hl_names *own, const hl_names *shared, int64_t *places,
                                  hl_tree *missing);

#endif
