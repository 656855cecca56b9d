#include "measure/names.h"

#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(int64_t), ENTRY = sizeof(hl_name_entry) };

static int64_t message_size(int64_t count, int64_t names_size)
{
    return WORD + count * ENTRY + (names_size + WORD - 1) / WORD * WORD;
}

int64_t hl_names_size(const hl_tree *tree)
{
    return message_size(tree->count, tree->names_size);
}

void hl_names_write(const hl_tree *tree, void *message)
{
    int64_t *words = message;
    words[hl_names_size(tree) / WORD - 1] = 0; /* so that equal trees give equal bytes */
    words[0] = tree->count;
    hl_name_entry *entries = (hl_name_entry *)(words + 1);
    for (int64_t i = 0; i < tree->count; i++) {
        const hl_node *node = &tree->nodes[i];
        entries[i] = (hl_name_entry){node->parent, node->name_start + node->name_size};
    }
    if (tree->names)
        memcpy(entries + tree->count, tree->names, (size_t)tree->names_size);
}

/* Parses the first of several messages laid end to end. Returns its size, or -1 if it is bad. */
static int64_t parse_first(const void *message, int64_t size, hl_names *names)
{
    const int64_t *words = message;
    if (size < WORD || size % WORD || words[0] < 0 || words[0] > (size - WORD) / ENTRY)
        return -1;
    const hl_name_entry *entries = (const hl_name_entry *)(words + 1);
    int64_t count = words[0], names_size = 0;
    for (int64_t i = 0; i < count; i++) {
        if (entries[i].parent < HL_ROOT || entries[i].parent >= i ||
            entries[i].name_end < names_size)
            return -1;
        names_size = entries[i].name_end;
    }
    if (names_size > size - message_size(count, 0))
        return -1;
    *names = (hl_names){count, entries, (const char *)(entries + count)};
    return message_size(count, names_size);
}

hl_measure_status hl_names_parse(const void *message, int64_t size, hl_names *names)
{
    return parse_first(message, size, names) == size ? HL_MEASURE_OK : HL_MEASURE_MALFORMED;
}

/* `node` may be one past the last, which gives the size of the text. */
static int64_t name_start(const hl_names *names, int64_t node)
{
    return node > 0 ? names->entries[node - 1].name_end : 0;
}

hl_name hl_names_get(const hl_names *names, int64_t node)
{
    int64_t start = name_start(names, node);
    return (hl_name){names->text + start, names->entries[node].name_end - start};
}

static int64_t place_of_parent(const hl_names *names, const int64_t *places, int64_t node)
{
    int64_t parent = names->entries[node].parent;
    return parent == HL_ROOT ? HL_ROOT : places[parent];
}

/* Adds the nodes that `wanted` marks, whose parents it must mark too. NULL marks all. */
static hl_measure_status graft(hl_tree *tree, const hl_names *names, const bool *wanted)
{
    int64_t *places = calloc((size_t)names->count + 1, sizeof *places);
    bool failed = !places;
    for (int64_t i = 0; i < names->count && !failed; i++) {
        if (wanted && !wanted[i])
            continue;
        int64_t parent = place_of_parent(names, places, i);
        places[i] = hl_tree_child(tree, parent, hl_names_get(names, i));
        failed = places[i] == HL_NO_NODE;
    }
    free(places);
    return failed ? HL_MEASURE_NO_MEMORY : HL_MEASURE_OK;
}

hl_measure_status hl_names_unite(hl_tree *tree, const void *messages, int64_t size)
{
    hl_measure_status status = HL_MEASURE_OK;
    for (int64_t done = 0; done < size && !status;) {
        hl_names names;
        int64_t length = parse_first((const char *)messages + done, size - done, &names);
        if (length < 0)
            return HL_MEASURE_MALFORMED;
        if (!hl_tree_reserve(tree, names.count, name_start(&names, names.count)))
            return HL_MEASURE_NO_MEMORY;
        status = graft(tree, &names, NULL);
        done += length;
    }
    return status;
}

static hl_measure_status graft_missing(hl_tree *tree, const hl_names *own, const int64_t *places)
{
    bool *wanted = calloc((size_t)own->count + 1, sizeof *wanted);
    if (!wanted)
        return HL_MEASURE_NO_MEMORY;
    for (int64_t i = own->count - 1; i >= 0; i--) {
        wanted[i] |= places[i] == HL_NO_NODE;
        if (wanted[i] && own->entries[i].parent != HL_ROOT)
            wanted[own->entries[i].parent] = true;
    }
    hl_measure_status status = graft(tree, own, wanted);
    free(wanted);
    return status;
}

/* Counts the leading nodes that are alike. Ranks that run one program tend to differ only late. */
static int64_t common_prefix(const hl_names *a, const hl_names *b)
{
    int64_t count = 0;
    for (; count < a->count && count < b->count; count++) {
        hl_name x = hl_names_get(a, count), y = hl_names_get(b, count);
        if (a->entries[count].parent != b->entries[count].parent || x.size != y.size ||
            memcmp(x.bytes, y.bytes, (size_t)x.size) != 0)
            break;
    }
    return count;
}

/* Makes node i of the empty `index` stand for node `first` + i, keyed by its parent in `names`. */
static hl_measure_status index_from(hl_tree *index, const hl_names *names, int64_t first)
{
    int64_t names_size = name_start(names, names->count) - name_start(names, first);
    if (!hl_tree_reserve(index, names->count - first, names_size))
        return HL_MEASURE_NO_MEMORY;
    for (int64_t i = first; i < names->count; i++)
        if (hl_tree_child(index, names->entries[i].parent, hl_names_get(names, i)) != i - first)
            return HL_MEASURE_MALFORMED; /* the name is there twice */
    return HL_MEASURE_OK;
}

hl_measure_status hl_names_locate(const hl_names *own, const hl_names *shared, int64_t *places,
                                  hl_tree *missing)
{
    int64_t first = common_prefix(own, shared);
    for (int64_t i = 0; i < first; i++)
        places[i] = i;
    if (first == own->count)
        return HL_MEASURE_OK;

    hl_tree rest = {0};
    hl_measure_status status = index_from(&rest, shared, first);
    bool complete = true;
    for (int64_t i = first; i < own->count && !status; i++) {
        int64_t node = hl_tree_find(&rest, place_of_parent(own, places, i), hl_names_get(own, i));
        places[i] = node == HL_NO_NODE ? HL_NO_NODE : first + node;
        complete &= node != HL_NO_NODE;
    }
    hl_tree_clear(&rest);
    return status || complete ? status : graft_missing(missing, own, places);
}
