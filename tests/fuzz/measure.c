// clang-format off
// sources: csrc/measure/tree.c csrc/measure/names.c csrc/measure/values.c csrc/measure/summary.c
// clang-format on
/*
 * The decoders of counter messages. The input is four lengths, in words, and then the messages:
 * a rank's names, its values, another rank's names and plans. Each gets an allocation of its
 * own, so that ASan sees a read past its end.
 */
#include "measure/names.h"
#include "measure/summary.h"

#include <stdlib.h>
#include <string.h>

enum { OWN, VALUES, OTHER, PLANS, MESSAGE_COUNT };
enum { MOST_SUMMARIES = 4096 };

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

static void reduce(hl_names names, hl_values values, const hl_node_plan *plans)
{
    int64_t *starts = malloc((size_t)(names.count + 1) * sizeof *starts);
    hl_summary_layout layout = {plans, names.count, .timed = names.count % 2, starts};
    if (hl_summary_lay_out(layout) || starts[names.count] > MOST_SUMMARIES) {
        free(starts);
        return;
    }
    hl_summary *summaries = malloc((size_t)starts[names.count] * sizeof *summaries);
    message details = allocate(hl_values_details(values, plans, NULL));
    require(hl_values_details(values, plans, details.bytes) == details.size);
    hl_values parsed;
    require(!hl_values_parse(details.bytes, details.size, names.count, &parsed));
    if (!hl_summary_write(values, layout, summaries))
        hl_summary_combine(summaries, summaries, starts[names.count]);
    free(details.bytes);
    free(summaries);
    free(starts);
}

/* Renumbers the values for `shared`, and goes on with its own plans and with the input's. */
static bool align(hl_names own, hl_names shared, const message *input)
{
    int64_t *places = malloc((size_t)own.count * sizeof *places);
    hl_tree missing = {0};
    bool complete = !hl_names_locate(&own, &shared, places, &missing) && missing.count == 0;
    hl_values values;
    if (complete && !hl_values_parse(input[VALUES].bytes, input[VALUES].size, own.count, &values)) {
        message aligned = allocate(input[VALUES].size);
        hl_values_renumber(values, places, aligned.bytes);
        require(!hl_values_parse(aligned.bytes, aligned.size, shared.count, &values));
        hl_node_plan *plans = malloc((size_t)shared.count * sizeof *plans);
        hl_values_propose(values, plans, shared.count);
        reduce(shared, values, plans);
        if (input[PLANS].size >= shared.count * (int64_t)sizeof *plans)
            reduce(shared, values, (const hl_node_plan *)input[PLANS].bytes);
        free(plans);
        free(aligned.bytes);
    }
    hl_tree_clear(&missing);
    free(places);
    return complete;
}

static void aggregate(const message *input)
{
    hl_names own, shared;
    if (hl_names_parse(input[OWN].bytes, input[OWN].size, &own))
        return;
    if (!hl_names_parse(input[OTHER].bytes, input[OTHER].size, &shared))
        align(own, shared, input);

    hl_tree tree = {0};
    if (!hl_names_unite(&tree, input[OTHER].bytes, input[OTHER].size)) {
        require(!hl_names_unite(&tree, input[OWN].bytes, input[OWN].size));
        message united = allocate(hl_names_size(&tree));
        hl_names_write(&tree, united.bytes);
        require(!hl_names_parse(united.bytes, united.size, &shared));

        /* The union lacks nothing, unless `own` holds a name twice, which no tree does. */
        hl_tree distinct = {0};
        require(!hl_names_unite(&distinct, input[OWN].bytes, input[OWN].size));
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
