#include "ops/ids/ids.h"

#include "cpu/backend.h"
#include "ops/ids/keys/keys.h"

enum {
    GRAIN = 32 * HL_ID_BATCH, /* IDs of one block */
    PROBLEMS =
        HL_ID_PROBLEM_COUNT, /* a fault is position * PROBLEMS + problem, so the first is least */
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

int64_t hl_id_compact_size(const hl_id_rule *rule)
{
    if (rule->function != HL_ID_SPLIT)
        return rule->function == HL_ID_HEX ? 32 : hl_id_result_size(rule->function);
    return rule->bound + 1 < INT8_MAX ? 1 : rule->bound + 1 < INT16_MAX ? 2 : 4;
}

/* --- A batch's results. --- */

static void finish_hex(const hl_id_batch *batch, uint64_t *out)
{
    for (int i = 0; i < batch->count; i++)
        for (int word = 0; word < 4; word++)
            *out++ = hl_hex_digits(batch->digests[word][i]);
}

static void finish_codes(const hl_id_work *work, const hl_id_batch *batch, int64_t size, void *out)
{
    alignas(64) int64_t indices[HL_ID_BATCH];
    work->backend->finish(work->rule, work->thresholds, batch, indices);
    for (int i = 0, count = batch->count; i < count; i++) {
        if (size == 1)
            ((int8_t *)out)[i] = (int8_t)indices[i];
        else if (size == 2)
            ((int16_t *)out)[i] = (int16_t)indices[i];
        else
            ((int32_t *)out)[i] = (int32_t)indices[i];
    }
}

/* A missing ID's result is as much of this word, repeated, as it takes. */
static uint64_t blank_of(const hl_id_work *work)
{
    switch (work->rule->function) {
    case HL_ID_HEX:
        return work->compact ? '0' * 0x0101010101010101 : '0' * 0x100000001;
    case HL_ID_UNIFORM:
        return 0x7ff8000000000000;
    case HL_ID_SPLIT:
    case HL_ID_BUCKET:
        return UINT64_MAX;
    default:
        return 0;
    }
}

/* Up to 64 bools as bits. The product gathers the low bit of each of a word's bytes at its top. */
static uint64_t pack(const bool *flags, int count)
{
    uint64_t bits = 0;
    int i = 0;
    for (; i + 8 <= count; i += 8)
        bits |= hl_read_unsigned((const char *)flags + i, 8) * 0x0102040810204080 >> 56 << i;
    for (; i < count; i++)
        bits |= (uint64_t)flags[i] << i;
    return bits;
}

static void mark_missing(const hl_id_work *work, const hl_id_batch *batch, int64_t first,
                         int64_t size)
{
    uint64_t blank[16];
    for (int i = 0; i < 16; i++)
        blank[i] = blank_of(work);
    for (int64_t at = first, end = first + batch->count; at < end; at = (at | 63) + 1) {
        int64_t run = end - at < 64 - at % 64 ? end - at : 64 - at % 64;
        uint64_t bits = pack(batch->missing + (at - first), (int)run);
        if (run == 64) /* no other thread has a share in this word */
            atomic_store_explicit(&work->missing[at / 64], bits, memory_order_relaxed);
        else
            atomic_fetch_or(&work->missing[at / 64], bits << at % 64);
        for (; bits; bits &= bits - 1) {
            char *result = work->out + (at + __builtin_ctzll(bits)) * size;
            if (size == 8) /* the usual size, which then takes one store */
                memcpy(result, blank, 8);
            else
                memcpy(result, blank, size);
        }
    }
}

static void write_results(const hl_id_work *work, const hl_id_batch *batch, int64_t first)
{
    const hl_id_rule *rule = work->rule;
    int64_t size = work->compact ? hl_id_compact_size(rule) : hl_id_result_size(rule->function);
    void *out = work->out + first * size;
    if (work->compact && rule->function == HL_ID_HEX)
        finish_hex(batch, out);
    else if (work->compact && rule->function == HL_ID_SPLIT)
        finish_codes(work, batch, size, out);
    else
        work->backend->finish(rule, work->thresholds, batch, out);
    if (batch->any_missing)
        mark_missing(work, batch, first, size);
}

/* --- The job. --- */

static void report(hl_id_work *work, int64_t position, hl_id_problem problem)
{
    int64_t fault = position * PROBLEMS + problem, known = work->first_fault;
    while (fault < known && !atomic_compare_exchange_weak(&work->first_fault, &known, fault)) {
    }
}

/* Whether the IDs can be hashed as they lie, with no hl_key_reader to make their texts. */
static bool is_plain(const hl_id_work *work)
{
    return work->part_count == 1 && work->parts->form == HL_AS_THEY_ARE &&
           !hl_id_values(work->parts->chunks)->ticks_per_day;
}

static void read_batch(const hl_id_work *work, hl_key_reader *keys, int64_t first, int count,
                       hl_id_batch *batch)
{
    if (keys) {
        hl_key_read(keys, first, count, batch);
        return;
    }
    const hl_id_chunk *chunk = hl_id_chunk_at(work->parts, first, &count);
    hl_id_read(work->backend, chunk->columns, first - chunk->first, count, batch);
}

/* Returns how many IDs it dealt with. After a fault that is all of them. */
static int hash_batch(hl_id_work *work, hl_key_reader *keys, int64_t first, int count)
{
    hl_id_batch *batch = &own_batch;
    read_batch(work, keys, first, count, batch);
    if (batch->any_missing && !work->missing) {
        const bool *missing = memchr(batch->missing, true, batch->count);
        report(work, first + (missing - batch->missing), HL_ID_MISSING);
        return count;
    }
    if (batch->problem) {
        report(work, first + batch->count, batch->problem);
        return count;
    }

    hl_id_hasher *hash = batch->integers     ? work->backend->hash_integers
                         : batch->count == 1 ? hl_id_hash_one
                                             : work->backend->hash_texts;
    hash(&work->rule->prefix, batch);
    write_results(work, batch, first);
    return batch->count;
}

static void hash_piece(void *context, int64_t skipped, int64_t count)
{
    hl_id_work *work = context;
    int64_t first = work->first + skipped, end = first + count;
    hl_key_reader *keys = NULL;
    if (!is_plain(work) &&
        !(keys = hl_key_reader_new(work->backend, work->parts, work->part_count)))
        report(work, first, HL_ID_NO_MEMORY);
    while (first < end && first < work->first_fault / PROBLEMS) {
        int most = end - first < HL_ID_BATCH ? (int)(end - first) : HL_ID_BATCH;
        first += hash_batch(work, keys, first, most);
    }
    hl_key_reader_free(keys);
}

/* Roughly how many of MD5's blocks each of a part's IDs takes. */
static double blocks_per_id(const hl_id_part *part)
{
    double blocks = 0, ids = 0;
    for (int64_t i = 0; i < part->chunk_count; i++) {
        const hl_column *values = hl_id_values(&part->chunks[i]);
        int64_t size = values->count > 0 ? values->bytes / values->count : 0, extra = size / 64;
        ids += (double)part->chunks[i].columns->count;
        blocks += (double)part->chunks[i].columns->count * (double)(1 + extra);
    }
    return ids > 0 ? blocks / ids : 1;
}

hl_job hl_id_job(hl_id_work *work)
{
    work->backend = backends[hl_backend_current()];
    atomic_init(&work->first_fault, NO_FAULT);
    double blocks = 0;
    for (int p = 0; p < work->part_count; p++)
        blocks += blocks_per_id(&work->parts[p]);
    bool is_long = blocks * (double)work->count > GRAIN; /* as one huge ID can be */
    int64_t grain = is_long ? (int64_t)(GRAIN / blocks) : GRAIN;
    return (hl_job){hash_piece, work, work->count, grain > 1 ? grain : 1, is_long};
}

hl_id_fault hl_id_first_fault(const hl_id_work *work)
{
    int64_t first = work->first_fault;
    hl_id_fault fault = {HL_ID_FINE, 0, 0, 0};
    if (first == NO_FAULT)
        return fault;
    fault.problem = first % PROBLEMS;
    fault.position = first / PROBLEMS;

    /* Threads have agreed on the ID through one word. Reading it again gives the details. */
    hl_key_reader *keys = NULL;
    if (!is_plain(work) &&
        !(keys = hl_key_reader_new(work->backend, work->parts, work->part_count)))
        fault.problem = HL_ID_NO_MEMORY;
    if (fault.problem != HL_ID_NO_MEMORY) {
        read_batch(work, keys, fault.position, 1, &own_batch);
        fault.part = keys ? hl_key_culprit(keys, fault.problem) : 0;
        fault.inexact = own_batch.last_float;
    }
    hl_key_reader_free(keys);
    return fault;
}

static hl_job make_array_job(void *context, const hl_view *const *views)
{
    hl_id_array_work *array = context;
    hl_view_assign(&array->ids, views[0]);
    array->chunk.columns[0] =
        hl_column_of_view(&array->ids, array->ids.kind == 'i' ? HL_SIGNED : HL_UNSIGNED);
    array->chunk.first = 0;
    array->part = (hl_id_part){.chunks = &array->chunk, .chunk_count = 1};
    array->work = (hl_id_work){.rule = array->work.rule,
                               .thresholds = array->work.thresholds,
                               .parts = &array->part,
                               .part_count = 1,
                               .count = array->chunk.columns->count,
                               .out = views[1]->data};
    return hl_id_job(&array->work);
}

const hl_op hl_id_op = {.inputs = 1, .outputs = 1, .job = make_array_job, .launch = hl_id_launch};
