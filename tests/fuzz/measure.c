// clang-format off
// sources: csrc/measure/tree.c csrc/measure/outline.c csrc/measure/ledger.c csrc/measure/summary.c csrc/measure/merged.c
// clang-format on
/*
 * The decoders of counter messages. The input is four lengths, in words, and then the messages:
 * a rank's outline, its ledger, another rank's outline and shapes. Each gets an allocation of its
 * own, so that ASan sees a read past its end.
 */
#include "measure/merged.h"

#include <stdlib.h>
#include <string.h>

enum { OWN, LEDGER, OTHER, SHAPES, MESSAGE_COUNT };
enum { MOST_SUMMARIES = 4096, RANKS = 4 };

typedef struct {
    char *bytes;
    int64_t size;
} message;

static void require(bool condition)
{
    if (!condition)
        abort();
}

static message allocate(int64_t size)
{
    return (message){malloc((size_t)size), size};
}

/* Follows every index that a report would. */
static void read_report(const hl_merged *merged)
{
    volatile int64_t sink;
    int64_t reached = 0;
    for (int64_t parent = HL_ROOT; parent < merged->outline.count; parent++) {
        for (int64_t node = merged->first_child[parent + 1]; node != HL_NO_NODE;
             node = merged->next_sibling[node], reached++) {
            hl_name name = hl_outline_name(&merged->outline, node);
            for (int64_t i = 0; i < name.size; i++)
                sink = (uint8_t)name.bytes[i];
            for (int64_t i = 0; i < merged->shapes[node].items; i++)
                sink = merged->summaries[merged->summary_starts[node] + i].max;
            for (int64_t i = merged->detail_starts[node]; i < merged->detail_starts[node + 1];
                 i++) {
                const hl_record *record = merged->detail_records[i];
                require(record->node == node && record->rank < merged->ranks);
                for (int64_t item = 0; item < record->count; item++)
                    sink = record->items[item];
            }
        }
    }
    (void)sink;
    require(reached == merged->outline.count);
}

static void reduce(hl_outline outline, hl_ledger ledger, const hl_shape *shapes)
{
    int64_t *starts = malloc((size_t)(outline.count + 1) * sizeof *starts);
    if (hl_summary_starts(shapes, outline.count, starts) ||
        starts[outline.count] > MOST_SUMMARIES) {
        free(starts);
        return;
    }
    hl_summary *summaries = malloc((size_t)starts[outline.count] * sizeof *summaries);
    message details = allocate(hl_ledger_details(ledger, shapes, NULL));
    require(hl_ledger_details(ledger, shapes, details.bytes) == details.size);
    hl_merged merged = {outline, shapes, summaries, starts[outline.count], .ranks = RANKS};
    require(!hl_ledger_parse(details.bytes, details.size, outline.count, &merged.details));
    if (!hl_summary_write(ledger, starts, outline.count, summaries)) {
        hl_summary_combine(summaries, summaries, merged.summary_count);
        if (!hl_merged_index(&merged))
            read_report(&merged);
        hl_merged_free(&merged);
    }
    free(details.bytes);
    free(summaries);
    free(starts);
}

/* Renumbers the ledger for `shared`, and goes on with its own shapes and with the input's. */
static bool align(hl_outline own, hl_outline shared, const message *input)
{
    int64_t *places = malloc((size_t)own.count * sizeof *places);
    hl_tree missing = {0};
    bool complete = !hl_outline_locate(&own, &shared, places, &missing) && missing.count == 0;
    hl_ledger ledger;
    if (complete && !hl_ledger_parse(input[LEDGER].bytes, input[LEDGER].size, own.count, &ledger)) {
        message aligned = allocate(input[LEDGER].size);
        hl_ledger_renumber(ledger, places, aligned.bytes);
        require(!hl_ledger_parse(aligned.bytes, aligned.size, shared.count, &ledger));
        hl_shape *shapes = malloc((size_t)shared.count * sizeof *shapes);
        hl_ledger_propose(ledger, shapes, shared.count);
        reduce(shared, ledger, shapes);
        if (input[SHAPES].size >= shared.count * (int64_t)sizeof *shapes)
            reduce(shared, ledger, (const hl_shape *)input[SHAPES].bytes);
        free(shapes);
        free(aligned.bytes);
    }
    hl_tree_clear(&missing);
    free(places);
    return complete;
}

static void aggregate(const message *input)
{
    hl_outline own, shared;
    if (hl_outline_parse(input[OWN].bytes, input[OWN].size, &own))
        return;
    if (!hl_outline_parse(input[OTHER].bytes, input[OTHER].size, &shared))
        align(own, shared, input);

    hl_tree tree = {0};
    if (!hl_outline_unite(&tree, input[OTHER].bytes, input[OTHER].size)) {
        require(!hl_outline_unite(&tree, input[OWN].bytes, input[OWN].size));
        message united = allocate(hl_outline_size(&tree));
        hl_outline_write(&tree, united.bytes);
        require(!hl_outline_parse(united.bytes, united.size, &shared));

        /* The union lacks nothing, unless `own` holds a name twice, which no tree does. */
        hl_tree distinct = {0};
        require(!hl_outline_unite(&distinct, input[OWN].bytes, input[OWN].size));
        require(align(own, shared, input) || distinct.count < own.count);
        hl_tree_clear(&distinct);
        free(united.bytes);
    }
    hl_tree_clear(&tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < MESSAGE_COUNT)
        return 0;
    message input[MESSAGE_COUNT];
    size_t done = MESSAGE_COUNT;
    for (int i = 0; i < MESSAGE_COUNT; i++) {
        size_t length = 8 * (size_t)data[i] < size - done ? 8 * (size_t)data[i] : size - done;
        input[i] = allocate((int64_t)length);
        memcpy(input[i].bytes, data + done, length);
        done += length;
    }
    aggregate(input);
    for (int i = 0; i < MESSAGE_COUNT; i++)
        free(input[i].bytes);
    return 0;
}
