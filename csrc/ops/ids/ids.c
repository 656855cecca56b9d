#include "ops/ids/ids.h"

#include "cpu/backend.h"

enum {
    GRAIN = 32 * HL_ID_BATCH, /* IDs of one block */
    PROBLEMS = 8,             /* a fault is position * PROBLEMS + problem, so the first is least */
};
#define NO_FAULT INT64_MAX

/* A batch would overflow the stack of a small thread. No call keeps anything in it. */
static _Thread_local hl_id_batch own_batch;

static const hl_id_backend *const backends[HL_BACKEND_COUNT] = {
#if defined(__x86_64__)
    [HL_AVX512] = &hl_id_avx512,
    [HL_AVX2] = &hl_id_avx2,
#endif
    [HL_PORTABLE] = &hl_id_portable,
};

int64_t hl_id_result_size(hl_id_function function)
{
    static const int sizes[HL_ID_FUNCTION_COUNT] = {
        [HL_ID_MD5] = 16,    [HL_ID_HEX] = 128,  [HL_ID_NUMBER32] = 4, [HL_ID_NUMBER64] = 8,
        [HL_ID_UNIFORM] = 8, [HL_ID_SAMPLE] = 1, [HL_ID_SPLIT] = 8,    [HL_ID_BUCKET] = 8,
    };
    return sizes[function];
}

static void blank_missing(hl_id_function function, const hl_id_batch *batch, char *out)
{
    uint64_t blank[16];
    for (int i = 0; i < 16; i++)
        blank[i] = function == HL_ID_HEX                                 ? '0' * 0x100000001
                   : function == HL_ID_UNIFORM                           ? 0x7ff8000000000000
                   : function == HL_ID_SPLIT || function == HL_ID_BUCKET ? UINT64_MAX
                                                                         : 0;
    int64_t size = hl_id_result_size(function);
    for (int i = 0; i < batch->count; i++)
        if (batch->missing[i])
            memcpy(out + i * size, blank, size);
}

static void report(hl_id_work *work, int64_t position, hl_id_problem problem)
{
    int64_t fault = position * PROBLEMS + problem, known = work->first_fault;
    while (fault < known && !atomic_compare_exchange_weak(&work->first_fault, &known, fault)) {
    }
}

/* Returns how many IDs it dealt with. After a fault that is all of them. */
static int hash_batch(hl_id_work *work, const hl_id_chunk *chunk, int64_t first, int count)
{
    hl_id_batch *batch = &own_batch;
    hl_id_read(work->backend, chunk->columns, first - chunk->first, count, batch);
    if (batch->any_missing && !work->mask) {
        const bool *missing = memchr(batch->missing, true, batch->count);
        report(work, first + (missing - batch->missing), HL_ID_MISSING);
        return count;
    }
    if (batch->problem) {
        report(work, first + batch->count, batch->problem);
        return count;
    }

    const hl_id_rule *rule = work->rule;
    hl_id_hasher *hash = batch->integers     ? work->backend->hash_integers
                         : batch->count == 1 ? hl_id_hash_one
                                             : work->backend->hash_texts;
    hash(&rule->prefix, batch);
    char *out = work->out + first * hl_id_result_size(rule->function);
    work->backend->finish(rule, work->thresholds, batch, out);
    if (batch->any_missing)
        blank_missing(rule->function, batch, out);
    if (work->mask)
        memcpy(work->mask + first, batch->missing, batch->count);
    return batch->count;
}

/* The last chunk that begins at or before `position`, which is therefore not an empty one. */
static const hl_id_chunk *chunk_at(const hl_id_work *work, int64_t position)
{
    int64_t low = 0, high = work->chunk_count;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(work->chunks[middle].first <= position ? &low : &high) = middle;
    }
    return &work->chunks[low];
}

static void hash_piece(void *context, int64_t first, int64_t count)
{
    hl_id_work *work = context;
    int64_t end = first + count;
    while (first < end && first < work->first_fault / PROBLEMS) {
        const hl_id_chunk *chunk = chunk_at(work, first);
        int64_t chunk_end = chunk->first + chunk->columns[0].count;
        int64_t left = (chunk_end < end ? chunk_end : end) - first;
        first += hash_batch(work, chunk, first, left < HL_ID_BATCH ? (int)left : HL_ID_BATCH);
    }
}

hl_job hl_id_job(hl_id_work *work)
{
    work->backend = backends[hl_backend_current()];
    atomic_init(&work->first_fault, NO_FAULT);
    work->total = 0;
    double blocks = 0;
    for (int64_t i = 0; i < work->chunk_count; i++) {
        const hl_column *ids = work->chunks[i].columns;
        const hl_column *values = ids->dictionary ? ids->dictionary : ids;
        int64_t size = values->count > 0 ? values->bytes / values->count : 0, extra = size / 64;
        blocks += (double)ids->count * (double)(1 + extra);
        work->chunks[i].first = work->total;
        work->total += ids->count;
    }
    bool is_long = blocks > GRAIN; /* as one huge ID can be */
    int64_t grain = is_long ? (int64_t)(GRAIN * ((double)work->total / blocks)) : GRAIN;
    return (hl_job){hash_piece, work, work->total, grain > 1 ? grain : 1, is_long};
}

hl_id_fault hl_id_first_fault(const hl_id_work *work)
{
    int64_t first = work->first_fault;
    if (first == NO_FAULT)
        return (hl_id_fault){HL_ID_FINE, 0, 0};
    hl_id_fault fault = {first % PROBLEMS, first / PROBLEMS, 0};
    if (fault.problem == HL_ID_INEXACT) {
        const hl_id_chunk *chunk = chunk_at(work, fault.position);
        hl_id_read(work->backend, chunk->columns, fault.position - chunk->first, 1, &own_batch);
        fault.inexact = own_batch.last_float;
    }
    return fault;
}

static hl_job make_array_job(void *context, const hl_view *const *views)
{
    hl_id_array_work *array = context;
    hl_view_assign(&array->ids, views[0]);
    array->chunk.columns[0] =
        hl_column_of_view(&array->ids, array->ids.kind == 'i' ? HL_SIGNED : HL_UNSIGNED);
    array->work.chunks = &array->chunk;
    array->work.chunk_count = 1;
    array->work.out = views[1]->data;
    array->work.mask = NULL;
    return hl_id_job(&array->work);
}

const hl_op hl_id_op = {.inputs = 1, .outputs = 1, .job = make_array_job, .launch = hl_id_launch};
