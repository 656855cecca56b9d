/* A chunk of words is hashed and then used without leaving the first-level cache. */
#include "ops/dropout/dropout.h"

#include <string.h>

#include "cpu/backend.h"

enum { GRAIN = 24 * HL_TABLE_CHUNK }; /* digests */

static hl_dropout_scaler *const backends[HL_BACKEND_COUNT] = {
#if defined(__x86_64__)
    [HL_AVX512] = hl_dropout_scale_avx512,
    [HL_AVX2] = hl_dropout_scale_avx2,
#endif
    [HL_PORTABLE] = hl_dropout_scale_portable,
};

/* The items are digests, row after row. */
static void drop(void *context, int64_t first, int64_t count)
{
    const hl_dropout_work *work = context;
    const bool is_dense = hl_view_is_dense(&work->x);
    /* A strided x is first copied to the output, and then scaled in place. */
    const hl_table_arrays arrays = {is_dense ? work->x.data : work->out, work->out,
                                    work->x.itemsize};
    alignas(64) uint16_t words[HL_DROPOUT_WIDTH * HL_TABLE_CHUNK];
    for (int64_t end = first + count; first < end; first += HL_TABLE_CHUNK) {
        hl_table_span entries = hl_table_shorts(&work->table, first, end, arrays, words);
        int64_t offset = entries.first * work->x.itemsize;
        char *out = work->out + offset;
        if (!is_dense)
            hl_view_read(&work->x, entries.first, entries.count, out);
        work->scale(&work->rule, words, arrays.in + offset, out, entries.count);
    }
}

static hl_job make_job(void *context, const hl_view *const *views)
{
    hl_dropout_work *work = context;
    const hl_dropout_rule *rule = &work->rule;
    hl_table_work *table = &work->table;
    table->block = (hl_table_block){
        .first_column = rule->first_column, .column_step = 1, .columns = rule->columns};
    memcpy(table->block.key, rule->key, sizeof rule->key);
    table->digests = rule->digests;
    table->has_ids = true;
    hl_view_assign(&table->ids, views[0]);
    hl_view_coalesce(&table->ids);

    work->scale = backends[hl_backend_current()];
    hl_view_assign(&work->x, views[1]);
    hl_view_coalesce(&work->x);
    work->out = views[2]->data;
    return (hl_job){drop, work, hl_view_size(views[0]) * rule->digests, .grain = GRAIN};
}

const hl_op hl_dropout_op = {
    .inputs = 2, .outputs = 1, .job = make_job, .launch = hl_dropout_launch};
