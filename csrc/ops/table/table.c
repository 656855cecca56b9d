#include "ops/table/table.h"

#include "cpu/backend.h"
#include "hash/table.h"

enum { GRAIN = 64 * HL_TABLE_CHUNK }; /* digests */

static const hl_table_backend *const backends[HL_BACKEND_COUNT] = {
#if defined(__x86_64__)
    [HL_AVX512] = &hl_table_avx512,
    [HL_AVX2] = &hl_table_avx2,
#endif
    [HL_PORTABLE] = &hl_table_portable,
};

void hl_table_hash(const uint32_t key[4], hl_table_messages *messages, int64_t count,
                   uint32_t digests[HL_TABLE_CHUNK][4])
{
    backends[hl_backend_current()]->hash(key, messages, count, digests);
}

hl_table_span hl_table_shorts(const hl_table_work *work, int64_t first, int64_t end,
                              hl_table_arrays arrays, uint16_t words[8 * HL_TABLE_CHUNK])
{
    return backends[hl_backend_current()]->shorts(work, first, end, arrays, words);
}

/* In place, so from the last ID back. A negative one wraps, as two's complement. */
HL_INLINE void widen(uint64_t *ids, int64_t count, int size, bool is_signed)
{
    uint64_t sign = (uint64_t)is_signed << (8 * size - 1);
    for (int64_t i = count - 1; i >= 0; i--) {
        uint64_t id = 0;
        memcpy(&id, (const char *)ids + i * size, size);
        ids[i] = (id ^ sign) - sign;
    }
}

void hl_table_read_ids(const hl_view *view, int64_t first, int64_t count, uint64_t *ids)
{
    bool is_signed = view->kind == 'i';
    hl_view_read(view, first, count, ids);
    if (view->itemsize == 4)
        widen(ids, count, 4, is_signed);
    else if (view->itemsize == 2)
        widen(ids, count, 2, is_signed);
    else if (view->itemsize == 1)
        widen(ids, count, 1, is_signed);
}

void hl_table_prepare_rows(const uint32_t key[4], uint64_t group, const uint64_t *rows,
                           int64_t count, hl_table_row *prepared)
{
    hl_table_plan plan;
    hl_table_prepare(&plan, key);
    for (int64_t i = 0; i < count; i++) {
        hl_lanes state[1][4], words[1][16];
        words[0][HL_TABLE_ROW] = (uint32_t)rows[i];
        words[0][HL_TABLE_ROW + 1] = (uint32_t)(rows[i] >> 32);
        words[0][HL_TABLE_GROUP + 1] = (uint32_t)(group >> 32);
        memcpy(state, plan.state, sizeof state);
        hl_md5_steps(&plan.md5, HL_TABLE_LIVE, 1, HL_TABLE_ROW, HL_TABLE_GROUP, state, words);
        memcpy(prepared[i].state, state, sizeof state);

        uint32_t *addends = prepared[i].addends, *s = state[0];
        HL_UNROLL
        for (int step = HL_TABLE_GROUP; step < HL_MD5_STEPS; step++) {
            bool early = step < HL_TABLE_ROW_STEPS;
            if (early || HL_TABLE_ROW_WORDS >> hl_md5_word(step) & 1)
                addends[step] = hl_md5_prepare(&plan.md5, HL_TABLE_ROW_WORDS, step,
                                               early ? s[-step & 3] : 0, words[0]);
        }
        addends[HL_TABLE_GROUP] =
            hl_md5_mix(&plan.md5, HL_TABLE_GROUP, addends[HL_TABLE_GROUP], s[3], s[0], s[1]);
    }
}

/* The entry that `k` stands for, before it is clamped. */
static double normal_entry(int size, double mean, double std, uint64_t k)
{
    if (size == 4) {
        float t = hl_uniform_floats((uint32_t)k << 8);
        hl_normal_floats(1, &t);
        return (float)mean + (float)std * t;
    }
    double t = hl_uniform_doubles(k << 11);
    hl_normal_doubles(1, &t);
    return mean + std * t;
}

/*
 * Python's bisect_left, or its bisect_right. The entries are not quite sorted, so a search that
 * probed other places could end elsewhere.
 */
static uint64_t bisect(int size, double mean, double std, double bound, bool right)
{
    uint64_t first = 0, end = UINT64_C(1) << (size == 4 ? 24 : 53);
    while (first < end) {
        uint64_t middle = (first + end) / 2;
        double entry = normal_entry(size, mean, std, middle);
        if (right ? entry <= bound : entry < bound)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

hl_truncation hl_table_truncate(int size, double mean, double std, double low, double high)
{
    uint64_t first = bisect(size, mean, std, low, false), end = bisect(size, mean, std, high, true);
    return (hl_truncation){first, end > first ? end - first : 0, low, high};
}

static hl_job make_job(void *context, const hl_view *const *views)
{
    hl_table_work *work = context;
    const hl_table_block *block = &work->block;
    const hl_view *ids = views[0], *out = views[1];
    work->has_ids = ids != NULL;
    if (ids) {
        hl_view_assign(&work->ids, ids);
        hl_view_coalesce(&work->ids);
    }
    hl_view_assign(&work->out, out);
    hl_view_coalesce(&work->out);
    work->dense_out = hl_view_is_dense(&work->out);
    work->digests = hl_table_digest_count((int)out->itemsize, block->first_column,
                                          block->column_step, block->columns);
    int64_t rows = hl_view_size(out) / block->columns;
    return (hl_job){backends[hl_backend_current()]->fill, work, rows * work->digests,
                    .grain = GRAIN};
}

const hl_op hl_table_op = {.inputs = 1, .outputs = 1, .job = make_job, .launch = hl_table_launch};
