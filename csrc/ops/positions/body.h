/* The kernel, for whichever lanes are defined. Each lane takes one row's position. */
#include "hash/position.h"
#include "ops/positions/positions.h"

enum {
    WAYS = 3,                /* few, since a row is hashed once and its entries many times */
    LONGS = HL_LANES / 2,    /* in a vector */
    BATCH = WAYS * HL_LANES, /* rows */
};

/* One block of the messages of a batch, of which `count` rows exist. */
HL_INLINE void read_block(const hl_positions_work *work, int block, int64_t first, int64_t count,
                          hl_lanes words[][16])
{
    uint64_t values[BATCH] = {0};
    for (int i = 0, slot = block * HL_POSITION_SLOTS; i < 16; i += 2, slot++) {
        if (slot < work->field_count) {
            hl_positions_read(work, slot, first, count, values);
            for (int64_t way = 0; way < WAYS; way++) {
                const uint64_t *from = values + way * HL_LANES;
                hl_unzip(hl_load(from), hl_load(from + LONGS), &words[way][i], &words[way][i + 1]);
            }
        } else {
            for (int way = 0; way < WAYS; way++) {
                words[way][i] = hl_splat(hl_position_padding(work->field_count, slot));
                words[way][i + 1] = hl_splat(0);
            }
        }
    }
}

HL_INLINE void hash(const hl_positions_work *work, int64_t first, int64_t count)
{
    hl_md5_plan plan;
    hl_id_plan(&plan);
    for (int64_t end = first + count; first < end; first += BATCH) {
        int64_t rows = end - first < BATCH ? end - first : BATCH;
        hl_lanes state[WAYS][4], words[WAYS][16], hashed[WAYS][2];
        for (int way = 0; way < WAYS; way++)
            hl_md5_start(state[way]);
        for (int block = 0; block < hl_position_blocks(work->field_count); block++) {
            read_block(work, block, first, rows, words);
            hl_id_compress(&plan, WAYS, state, words);
        }
        for (int way = 0; way < WAYS; way++)
            hl_zip(state[way][0], state[way][1], hashed[way]);
        memcpy(work->out + 8 * first, hashed, 8 * rows);
    }
}
