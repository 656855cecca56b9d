/*
 * A process records a tree of names, each of which has a list of int64 items. A counter's tree is
 * flat, and a timer's holds nanoseconds. Nothing here locks: that is the caller's job.
 */
#ifndef HL_MEASURE_TREE_H
#define HL_MEASURE_TREE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    HL_MEASURE_OK,
    HL_MEASURE_NO_MEMORY,
    HL_MEASURE_OVERFLOW,
    HL_MEASURE_MALFORMED, /* a message is not one that this code writes */
    HL_MEASURE_NOT_STARTED,
} hl_measure_status;

/* The ways to combine an item across ranks. A set of modes has bit 1 << mode for each. */
typedef enum {
    HL_MODE_MIN,
    HL_MODE_MAX,
    HL_MODE_SUM,
    HL_MODE_MEAN,
    HL_MODE_STD,
    HL_MODE_ARGMIN,
    HL_MODE_ARGMAX,
    HL_MODE_GATHER,
    HL_MODE_COUNT
} hl_mode;

typedef uint8_t hl_modes;

/* Nodes are numbered from 0 in order of first use, so a parent comes before its children. */
enum { HL_ROOT = -1, HL_NO_NODE = -2 };

/* UTF-8 that someone else owns. It may hold NULs and need not end with one. */
typedef struct {
    const char *bytes;
    int64_t size;
} hl_name;

typedef struct {
    int64_t parent;
    int64_t name_start, name_size; /* in the tree's `names` */
    int64_t count;                 /* of items */
    int64_t last;                  /* the last item: most names have no other, and need no array */
    int64_t *earlier;
    int64_t calls;  /* how often a timer has stopped this name; 0 in a counter */
    hl_modes modes; /* empty for the default */
} hl_node;

/* All zeros is an empty tree. */
typedef struct {
    hl_node *nodes;
    int64_t count, capacity;
    char *names;
    int64_t names_size, names_capacity;
    uint64_t *slots; /* a hash table of 2 * capacity slots, from (parent, name) to node */
} hl_tree;

/* One value to record. A non-empty `modes` replaces the node's. */
typedef struct {
    int64_t value;
    bool append; /* start a new item, rather than add to the last */
    hl_modes modes;
} hl_update;

/* Frees everything and leaves an empty tree. */
void hl_tree_clear(hl_tree *tree);

/* Makes room for this many nodes and bytes of names in all, which saves growing step by step. */
bool hl_tree_reserve(hl_tree *tree, int64_t count, int64_t names_size);

/* Returns the child of `parent` called `name`, or HL_NO_NODE. `parent` need not be a node. */
int64_t hl_tree_find(const hl_tree *tree, int64_t parent, hl_name name);

/* Finds the child, or makes it if there is none. HL_NO_NODE means that memory ran out. */
int64_t hl_tree_child(hl_tree *tree, int64_t parent, hl_name name);

/* Records a value, and changes nothing if it fails. A node's first item cannot fail. */
hl_measure_status hl_node_record(hl_node *node, hl_update update);

#endif
