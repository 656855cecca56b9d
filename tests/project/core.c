/*
 * The CPU core with no Python, for a machine that only an emulator offers. It reads raw input and
 * writes raw results. Its jobs start from a thread that rounds upwards, which must not show.
 *
 *   core values ITEMSIZE                          floats
 *   core table ITEMSIZE NORMAL ROW COLUMN COUNT   the key
 *   core dropout ITEMSIZE TYPE ROWS               the key, then floats
 *   core ids WIDTH IS_TEXT                        int64s, or texts padded with zeros
 */
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ops/dropout/dropout.h"
#include "ops/ids/ids.h"
#include "ops/positions/positions.h"
#include "ops/table/table.h"
#include "ops/uniform/uniform.h"

static alignas(64) char in[1 << 22], out[1 << 22];

static hl_view floats(char *data, int64_t size, int64_t count)
{
    return (hl_view){data, HL_HOST, 'f', false, size, 1, {count}, {size}};
}

static int finish(hl_job job, size_t bytes)
{
    fesetround(FE_UPWARD);
    hl_pool_run(&job, 3, NULL);
    return fwrite(out, 1, bytes, stdout) != bytes || fegetround() != FE_UPWARD;
}

/* With p = 0.5, at step 0. There are at most 64 rows, whose width is a multiple of 8. */
static int drop(int64_t size, hl_real type, int64_t rows, int64_t count)
{
    uint64_t ids[64];
    hl_view id_view = {(char *)ids, HL_HOST, 'u', false, 8, 1, {rows}, {8}};
    hl_positions_work positions = {.fields = {{0, -1, rows, 1}, {0, -1, 1, rows}},
                                   .field_count = 2};
    hl_job job = hl_positions_op.job(&positions, (const hl_view *[]){NULL, NULL, &id_view});
    hl_pool_run(&job, 1, NULL);

    hl_dropout_work work = {.rule = {{0}, 1 << 15, type, 2, 0, count / rows, count / rows / 8}};
    memcpy(work.rule.key, in, sizeof work.rule.key);
    hl_view x = floats(in + sizeof work.rule.key, size, count), to = floats(out, size, count);
    return finish(hl_dropout_op.job(&work, (const hl_view *[]){&id_view, &x, &to}), count * size);
}

int main(int argc, char **argv)
{
    uint64_t numbers[5] = {0};
    for (int i = 2; i < argc && i < 7; i++)
        numbers[i - 2] = strtoull(argv[i], NULL, 10);
    int64_t size = numbers[0], count = fread(in, size, sizeof in / size, stdin);

    if (strcmp(argv[1], "values") == 0) {
        hl_uniform_work work;
        hl_view from = floats(in, size, count), to = floats(out, size, count);
        return finish(hl_uniform_op.job(&work, (const hl_view *[]){&from, &to}), count * size);
    }
    if (strcmp(argv[1], "table") == 0) {
        hl_table_work work = {.block = {.normal = numbers[1],
                                        .scale = 1,
                                        .cap = INFINITY,
                                        .first_row = numbers[2],
                                        .first_column = numbers[3],
                                        .column_step = 1,
                                        .columns = numbers[4]}};
        memcpy(work.block.key, in, sizeof work.block.key);
        hl_view to = floats(out, size, numbers[4]);
        return finish(hl_table_op.job(&work, (const hl_view *[]){NULL, &to}), numbers[4] * size);
    }
    if (strcmp(argv[1], "dropout") == 0)
        return drop(size, numbers[1], numbers[2], count - 16 / size);
    hl_id_rule rule = {.function = HL_ID_MD5};
    hl_id_prefix_init(&rule.prefix, (hl_text){"", 0});
    hl_id_chunk chunk = {0};
    chunk.columns[0] = (hl_column){.kind = numbers[1] ? HL_PADDED_BYTES : HL_SIGNED,
                                   .count = count,
                                   .width = size,
                                   .bytes = count * size,
                                   .entries = in};
    hl_id_part part = {.chunks = &chunk, .chunk_count = 1};
    hl_id_work work = {.rule = &rule, .parts = &part, .part_count = 1, .count = count, .out = out};
    return finish(hl_id_job(&work), 16 * count);
}
