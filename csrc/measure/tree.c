#include "measure/tree.h"

#include <stdlib.h>
#include <string.h>

/*
 * A slot holds node + 1 in its low bits, or 0 if it is free. The rest holds the top of the hash, so
 * that a probe past another name does not have to fetch that name.
 */
static const uint64_t NODE_BITS = ((uint64_t)1 << 40) - 1;

static inline uint64_t load64(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t load32(const char *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Two words that cover a name's last 16 bytes, or all of a shorter one, by overlapping loads. */
typedef struct {
    uint64_t a, b;
} name_tail;

static inline name_tail tail_of(const char *bytes, int64_t size)
{
    if (size >= 8)
        return (name_tail){load64(bytes + (size > 16 ? size - 16 : 0)), load64(bytes + size - 8)};
    if (size >= 4)
        return (name_tail){load32(bytes), load32(bytes + size - 4)};
    if (size > 0)
        return (name_tail){(uint8_t)bytes[0] << 8 | (uint8_t)bytes[size / 2],
                           (uint8_t)bytes[size - 1]};
    return (name_tail){0, 0};
}

/*
 * The constants are the fractions of the square roots of 2, 3 and 5, and of the golden ratio. The
 * products in the loop do not depend on each other, so a long name costs a few cycles per 16 bytes.
 */
static inline uint64_t hash_of(int64_t parent, hl_name name)
{
    const uint64_t a = 0x6a09e667f3bcc909, b = 0xbb67ae8584caa73b, c = 0x3c6ef372fe94f82b;
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t hash = (uint64_t)parent * c + (uint64_t)name.size;
    for (int64_t i = 0; i + 16 < name.size; i += 16)
        hash = hash * c + fold(load64(name.bytes + i) ^ a, load64(name.bytes + i + 8) ^ b);
    name_tail tail = tail_of(name.bytes, name.size);
    return fold(hash * c + fold(tail.a ^ a, tail.b ^ b), golden);
}

static inline bool is_named(const hl_tree *tree, const hl_node *node, hl_name name)
{
    if (node->name_size != name.size)
        return false;
    const char *own = tree->names + node->name_start;
    if (name.size > 16)
        return memcmp(own, name.bytes, (size_t)name.size) == 0;
    name_tail x = tail_of(own, name.size), y = tail_of(name.bytes, name.size);
    return x.a == y.a && x.b == y.b;
}

static inline int64_t find(const hl_tree *tree, int64_t parent, hl_name name, uint64_t hash)
{
    if (!tree->slots)
        return HL_NO_NODE;
    uint64_t mask = 2 * (uint64_t)tree->capacity - 1;
    for (uint64_t i = hash & mask; tree->slots[i]; i = (i + 1) & mask) {
        if ((tree->slots[i] ^ hash) > NODE_BITS)
            continue;
        int64_t node = (int64_t)(tree->slots[i] & NODE_BITS) - 1;
        if (tree->nodes[node].parent == parent && is_named(tree, &tree->nodes[node], name))
            return node;
    }
    return HL_NO_NODE;
}

static void fill_slot(hl_tree *tree, int64_t node, uint64_t hash)
{
    uint64_t mask = 2 * (uint64_t)tree->capacity - 1, i = hash & mask;
    while (tree->slots[i])
        i = (i + 1) & mask;
    tree->slots[i] = (hash & ~NODE_BITS) | (uint64_t)(node + 1);
}

static bool grow_nodes(hl_tree *tree, int64_t count)
{
    size_t capacity = 16;
    while (capacity < (size_t)count)
        capacity *= 2;
    uint64_t *slots = capacity < NODE_BITS ? calloc(2 * capacity, sizeof *slots) : NULL;
    hl_node *nodes = slots ? realloc(tree->nodes, capacity * sizeof *nodes) : NULL;
    if (!nodes) {
        free(slots);
        return false;
    }
    free(tree->slots);
    tree->slots = slots;
    tree->nodes = nodes;
    tree->capacity = (int64_t)capacity;
    for (int64_t i = 0; i < tree->count; i++) {
        hl_name name = {tree->names + nodes[i].name_start, nodes[i].name_size};
        fill_slot(tree, i, hash_of(nodes[i].parent, name));
    }
    return true;
}

static bool grow_names(hl_tree *tree, int64_t size)
{
    int64_t capacity = size + size / 2 + 256;
    char *names = realloc(tree->names, (size_t)capacity);
    if (!names)
        return false;
    tree->names = names;
    tree->names_capacity = capacity;
    return true;
}

bool hl_tree_reserve(hl_tree *tree, int64_t count, int64_t names_size)
{
    return (names_size < tree->names_capacity || grow_names(tree, names_size)) &&
           (count <= tree->capacity || grow_nodes(tree, count));
}

/* It is kept out of line, so that finding a name that exists does not pay for its registers. */
__attribute__((noinline)) static int64_t insert(hl_tree *tree, int64_t parent, hl_name name,
                                                uint64_t hash)
{
    if (!hl_tree_reserve(tree, tree->count + 1, tree->names_size + name.size))
        return HL_NO_NODE;
    memcpy(tree->names + tree->names_size, name.bytes, (size_t)name.size);
    tree->nodes[tree->count] =
        (hl_node){.parent = parent, .name_start = tree->names_size, .name_size = name.size};
    tree->names_size += name.size;
    fill_slot(tree, tree->count, hash);
    return tree->count++;
}

void hl_tree_clear(hl_tree *tree)
{
    for (int64_t i = 0; i < tree->count; i++)
        free(tree->nodes[i].earlier);
    free(tree->nodes);
    free(tree->names);
    free(tree->slots);
    *tree = (hl_tree){0};
}

int64_t hl_tree_find(const hl_tree *tree, int64_t parent, hl_name name)
{
    return find(tree, parent, name, hash_of(parent, name));
}

int64_t hl_tree_child(hl_tree *tree, int64_t parent, hl_name name)
{
    uint64_t hash = hash_of(parent, name);
    int64_t node = find(tree, parent, name, hash);
    return node != HL_NO_NODE ? node : insert(tree, parent, name, hash);
}

/* Moves `last` to the end of `earlier`, which is full when its length is 0 or a power of two. */
static bool retire_last(hl_node *node)
{
    size_t length = (size_t)node->count - 1;
    if ((length & (length - 1)) == 0) {
        int64_t *earlier = realloc(node->earlier, (length ? 2 * length : 1) * sizeof *earlier);
        if (!earlier)
            return false;
        node->earlier = earlier;
    }
    node->earlier[length] = node->last;
    return true;
}

hl_measure_status hl_node_record(hl_node *node, hl_update update)
{
    if (node->count > 0 && !update.append) {
        if (__builtin_add_overflow(node->last, update.value, &update.value))
            return HL_MEASURE_OVERFLOW;
    } else {
        if (node->count > 0 && !retire_last(node))
            return HL_MEASURE_NO_MEMORY;
        node->count++;
    }
    node->last = update.value;
    if (update.modes)
        node->modes = update.modes;
    return HL_MEASURE_OK;
}
