// clang-format off
// sources: csrc/array/arrow.c csrc/array/column.c csrc/array/view.c csrc/ops/ids/read.c csrc/ops/ids/text.c csrc/ops/ids/scalar.c csrc/ops/ids/portable.c
// clang-format on
/*
 * Arrow arrays with any header, offsets, views and indices. Each buffer is just as large as the
 * header implies, so the sanitizer sees any step outside. The lanes must agree with scalar MD5.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "array/arrow.h"
#include "ops/ids/ids.h"

enum { MAX_BUFFERS = 6, MAX_CHARACTERS = 1 << 14 };

typedef struct {
    const uint8_t *data;
    size_t size, used;
    void *owned[64];
    int owned_count;
} input;

/* The input repeats, so that a short one can fill a long column. */
static int next(input *in)
{
    return in->data[in->used++ % in->size];
}

static char *allocate(input *in, int64_t size)
{
    char *bytes = in->owned[in->owned_count++] = malloc(size);
    for (int64_t i = 0; i < size; i++)
        bytes[i] = (char)next(in);
    return bytes;
}

static char *make_format(input *in)
{
    static const char *const formats[] = {
        "c",         "C",          "s",       "S",       "i",    "I",     "l",      "L",
        "f",         "g",          "u",       "U",       "z",    "Z",     "n",      "b",
        "vu",        "vz",         "+s",      "w:0",     "w:16", "w:200", "d:38,0", "d:9,0,32",
        "d:18,0,64", "d:76,0,256", "_pli128", "_plu128", "tdD",  "tsn:",
    };
    size_t choice = next(in) % 32;
    if (choice < sizeof formats / sizeof *formats)
        return in->owned[in->owned_count++] = strdup(formats[choice]);
    int size = next(in) % 16;
    char *format = allocate(in, size + 1);
    format[size] = '\0';
    return format;
}

static char *make_metadata(input *in)
{
    static const char uuid[] = "\1\0\0\0\24\0\0\0ARROW:extension:name\12\0\0\0arrow.uuid";
    char *metadata = memcpy(malloc(sizeof uuid - 1), uuid, sizeof uuid - 1);
    metadata[sizeof uuid - 2] ^= next(in) % 2;
    return in->owned[in->owned_count++] = metadata;
}

/* Random entries would nearly all be out of range, so most are made plausible first. */
static void make_plausible(input *in, const hl_column *type, char *entries, int64_t count)
{
    int64_t offset = 0, wild = next(in) % 4 == 0 ? next(in) : -1;
    for (int64_t i = 0; i < count; i++, entries += type->width) {
        if (i == wild)
            continue;
        if (type->dictionary) {
            memset(entries + 1, 0, type->width - 1);
        } else if (type->kind == HL_OFFSETS) {
            offset += (uint8_t)entries[0] >> (entries[1] & 7);
            memcpy(entries, &offset, type->width);
        } else if (type->kind == HL_STRING_VIEWS) {
            int32_t view[4] = {(uint8_t)entries[0], 0, entries[1] & 1, (uint8_t)entries[2]};
            memcpy(entries, view, sizeof view);
        }
    }
}

static void make_array(input *in, const hl_column *type, hl_arrow_array *array)
{
    int64_t length = next(in) * (1 + next(in) % 3), offset = next(in) % 20;
    int64_t count = offset + length + (type->kind == HL_OFFSETS);
    const void *buffers[MAX_BUFFERS] = {allocate(in, (offset + length + 7) / 8)};
    char *entries = allocate(in, count * type->width);
    make_plausible(in, type, entries, count);
    buffers[1] = entries;

    int64_t used = 2;
    if (type->kind == HL_OFFSETS) {
        char *last = entries + (count - 1) * type->width;
        int64_t size = hl_read_signed(last, type->width);
        size = size < MAX_CHARACTERS ? size : MAX_CHARACTERS;
        memcpy(last, &size, type->width); /* the one statement of this buffer's size */
        buffers[used++] = allocate(in, size < 0 ? 0 : size);
    } else if (type->kind == HL_STRING_VIEWS) {
        int64_t sizes[3], extra = next(in) % 4;
        for (int i = 0; i < extra; i++) {
            sizes[i] = 3 * next(in) - 3;
            buffers[used++] = allocate(in, sizes[i] < 0 ? 0 : sizes[i]);
        }
        buffers[used++] = memcpy(allocate(in, 8 * extra), sizes, 8 * extra);
    }

    *array = (hl_arrow_array){length, next(in) % 3 - 1, offset, used};
    int damage = next(in);
    if (damage < used)
        buffers[damage] = NULL;
    else if (damage == 10)
        array->n_buffers = next(in) % 2;
    else if (damage == 11)
        array->length = next(in) % 2 ? -1 : INT64_MAX;
    else if (damage == 12)
        array->offset = next(in) % 2 ? -1 : INT64_MAX;
    int64_t bytes = array->n_buffers * (int64_t)sizeof *buffers;
    array->buffers = memcpy(allocate(in, bytes), buffers, bytes);
}

static void check_digests(const hl_id_prefix *prefix, hl_id_batch *batch)
{
    static hl_id_batch one = {.count = 1};
    (batch->integers ? hl_id_portable.hash_integers : hl_id_portable.hash_texts)(prefix, batch);
    for (int i = 0; i < batch->count; i++) {
        char digits[24];
        if (batch->integers) {
            uint64_t id = hl_read_unsigned(batch->integers + 8 * i, 8);
            int size = sprintf(digits, batch->is_signed ? "%" PRId64 : "%" PRIu64, id);
            hl_id_put_text(batch, i, (hl_text){digits, size});
        }
        hl_id_put_text(&one, 0, hl_id_text_at(batch, i));
        hl_id_hash_one(prefix, &one);
        for (int word = 0; word < 4; word++)
            if (one.digests[word][0] != batch->digests[word][i])
                abort();
    }
}

static void read_all(input *in, const hl_column *column)
{
    static hl_id_batch batch;
    hl_id_prefix prefix;
    int size = next(in);
    hl_id_prefix_init(&prefix, (hl_text){allocate(in, size), size});
    for (int64_t first = 0; first < column->count; first += batch.count + (batch.problem != 0)) {
        int64_t left = column->count - first;
        hl_id_read(&hl_id_portable, column, first, left < HL_ID_BATCH ? (int)left : HL_ID_BATCH,
                   &batch);
        if (batch.count > 0)
            check_digests(&prefix, &batch);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    input in = {data, size};
    hl_arrow_schema schemas[2] = {{make_format(&in)}, {make_format(&in)}};
    int options = next(&in);
    if (options & 1)
        schemas[0].dictionary = &schemas[1];
    if (options >= 224)
        schemas[options & 1].metadata = make_metadata(&in);

    /* Importing empty arrays tells how wide the entries of the real ones must be. */
    hl_column columns[2] = {0};
    hl_arrow_array arrays[2] = {{.dictionary = &arrays[1]}};
    if (hl_arrow_import(schemas, arrays, columns) && columns[0].width + columns[1].width < 300) {
        for (int i = 0; i <= (options & 1); i++)
            make_array(&in, &columns[i], &arrays[i]);
        arrays[0].dictionary = options == 1 ? NULL : &arrays[1];
        if (hl_arrow_import(schemas, arrays, columns))
            read_all(&in, columns);
    }
    while (in.owned_count > 0)
        free(in.owned[--in.owned_count]);
    return 0;
}
