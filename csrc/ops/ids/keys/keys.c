#include "ops/ids/keys/keys.h"

#include <stdlib.h>

#include "cpu/backend.h"
#include "ops/ids/keys/date.h"

enum {
    BUDGET = 1 << 20, /* bytes of text in a batch, unless one key alone has more */
    SHORT_TEXT =
        16, /* bytes that one move copies. The slots have room to be read so far past a text. */
};

static const hl_key_backend *const backends[HL_BACKEND_COUNT] = {
#if defined(__x86_64__)
    [HL_AVX512] = &hl_key_avx512,
    [HL_AVX2] = &hl_key_avx2,
#endif
    [HL_PORTABLE] = &hl_key_portable,
};

/* One part's texts for the current batch. */
typedef struct {
    hl_id_batch batch;
    alignas(64) uint64_t slots[HL_ID_BATCH * HL_UUID_TEXT / 8];
    bool spelled; /* the texts are numbers or dates in the slots, and hold nothing to escape */
} part_texts;

struct hl_key_reader {
    const hl_id_backend *columns;
    const hl_key_backend *backend;
    const hl_id_part *parts;
    int part_count;
    int most; /* keys to read at a time: few if they are long, lest most be read in vain */
    char *joined;
    int64_t capacity;
    part_texts read[];
};

hl_key_reader *hl_key_reader_new(const hl_id_backend *backend, const hl_id_part *parts, int count)
{
    hl_key_reader *reader =
        aligned_alloc(alignof(hl_key_reader), sizeof *reader + count * sizeof *reader->read);
    if (reader)
        *reader = (hl_key_reader){.columns = backend,
                                  .backend = backends[hl_backend_current()],
                                  .parts = parts,
                                  .part_count = count,
                                  .most = HL_ID_BATCH};
    return reader;
}

void hl_key_reader_free(hl_key_reader *reader)
{
    if (reader)
        free(reader->joined);
    free(reader);
}

/* --- Each part's own texts. --- */

/* Marks ID `i` as missing, or ends the batch before it. An ID that is missing has no problem. */
static void judge(hl_id_batch *batch, int i, hl_id_problem problem)
{
    if (problem == HL_ID_MISSING) {
        batch->missing[i] = batch->any_missing = true;
    } else if (problem && !batch->missing[i]) {
        batch->count = i;
        batch->problem = problem;
    }
}

/* A column of the wrong type will do for as long as its IDs are missing. */
static void refuse_all(hl_id_batch *batch, hl_id_problem problem)
{
    for (int i = 0; i < batch->count; i++) {
        hl_id_put_text(batch, i, (hl_text){"", 0});
        judge(batch, i, problem);
    }
}

/* Copies a UUID's text in lower case, and returns whether it was one. */
static bool lower_uuid(char *restrict to, const char *restrict from)
{
    static const char pattern[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    uint8_t wrong = 0;
    for (int i = 0; i < HL_UUID_TEXT; i++) {
        uint8_t lower = from[i] | 0x20; /* which a digit or a hyphen has set already */
        uint8_t is_hex = ((uint8_t)(from[i] - '0') < 10) | ((uint8_t)(lower - 'a') < 6);
        wrong |= pattern[i] == '-' ? from[i] != '-' : !is_hex;
        to[i] = (char)lower;
    }
    return !wrong;
}

static void spell_uuids(const hl_column *values, hl_id_batch *batch, char *slot)
{
    /* Sixteen characters are no UUID. Python objects come as texts, and have been told apart. */
    bool binary = !values->is_utf8 && (values->kind == HL_BYTES || values->kind == HL_OFFSETS ||
                                       values->kind == HL_STRING_VIEWS);
    for (int i = 0; i < batch->count; i++, slot += HL_UUID_TEXT) {
        hl_text text = hl_id_text_at(batch, i);
        if (binary && text.size == 16)
            hl_id_put_text(batch, i, (hl_text){slot, hl_write_uuid(slot, text.data)});
        else if (text.size == HL_UUID_TEXT && lower_uuid(slot, text.data))
            batch->starts[i] = slot;
        else
            judge(batch, i, HL_ID_NOT_UUID);
    }
}

static void spell(const hl_key_backend *backend, const hl_column *values, hl_id_form form,
                  part_texts *part)
{
    hl_id_batch *batch = &part->batch;
    int64_t ticks_per_day = values->ticks_per_day;
    part->spelled = false;
    if (form == HL_AS_UUIDS && !batch->integers) {
        spell_uuids(values, batch, (char *)part->slots);
    } else if (form == HL_AS_UUIDS || (form == HL_AS_DATES && !ticks_per_day)) {
        refuse_all(batch, form == HL_AS_UUIDS ? HL_ID_NOT_UUID : HL_ID_NOT_DATE);
    } else if (ticks_per_day) {
        part->spelled = true;
        bool sound = backend->spell_dates(batch, ticks_per_day, part->slots);
        for (int i = 0; !sound && i < batch->count; i++)
            judge(batch, i,
                  hl_check_date(hl_read_signed(batch->integers + 8 * i, 8), ticks_per_day));
    } else if (batch->integers) {
        part->spelled = true;
        backend->spell_integers(batch, part->slots);
    }
}

static void read_part(hl_key_reader *reader, int index, int64_t first, int count)
{
    const hl_id_part *part = &reader->parts[index];
    hl_id_batch *batch = &reader->read[index].batch;
    int64_t position = part->repeats ? 0 : first;
    int found = count;
    const hl_id_chunk *chunk = hl_id_chunk_at(part, position, &found);
    hl_id_read(reader->columns, chunk->columns, position - chunk->first, found, batch);
    spell(reader->backend, hl_id_values(chunk), part->form, &reader->read[index]);
    if (part->repeats && !batch->problem) {
        for (int i = 1; i < count; i++)
            hl_id_put_text(batch, i, hl_id_text_at(batch, 0));
        memset(batch->missing, batch->missing[0], count);
        batch->count = count;
    }
}

/* --- Joining them. --- */

/* The size of the first `count` keys' texts before any escape, and with a '/' after each part. */
static int64_t measure(const hl_key_reader *reader, int count)
{
    int64_t size = (int64_t)count * reader->part_count;
    for (int p = 0; p < reader->part_count; p++)
        for (int i = 0; i < count; i++)
            size += reader->read[p].batch.sizes[i];
    return size;
}

/* Makes room for as many of `count` keys as the budget allows. Returns how many, or else 0. */
static int make_room(hl_key_reader *reader, int count)
{
    int64_t size = measure(reader, count);
    reader->most = reader->most < HL_ID_BATCH / 2 ? 2 * reader->most : HL_ID_BATCH;
    for (; size > BUDGET && count > 1; size = measure(reader, count))
        reader->most = count /= 2;

    int64_t needed = 2 * size + SHORT_TEXT; /* every byte may need an escape */
    if (needed > reader->capacity) {
        free(reader->joined);
        reader->joined = malloc(needed);
        reader->capacity = reader->joined ? needed : 0;
    }
    return reader->joined ? count : 0;
}

static char *append_escaped(char *to, hl_text text)
{
    for (int64_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '~' || c == '/') {
            *to++ = '~';
            *to++ = c == '~' ? '0' : '1';
        } else {
            *to++ = c;
        }
    }
    return to;
}

HL_INLINE char *append(char *to, hl_text text, bool spelled)
{
    if (spelled && text.size <= SHORT_TEXT) /* the next text overwrites the excess */
        memcpy(to, text.data, SHORT_TEXT);
    else if (text.size <= 64)
        hl_copy_short(to, text.data, text.size);
    else
        memcpy(to, text.data, text.size);
    return to + text.size;
}

/* Gives the batch its texts, one after the other. Returns their whole size. */
HL_INLINE int64_t join(const hl_key_reader *reader, int part_count, bool escaping,
                       hl_id_batch *batch)
{
    char *to = reader->joined;
    for (int64_t i = 0, count = batch->count; i < count; i++) {
        char *start = to;
        for (int p = 0; p < part_count; p++) {
            const part_texts *part = &reader->read[p];
            hl_text text = hl_id_text_at(&part->batch, i);
            if (part->spelled) /* the next batch's numbers can arrive meanwhile */
                hl_prefetch(part->batch.integers, 8 * (HL_ID_BATCH + (int)i));
            if (p > 0)
                *to++ = '/';
            to = escaping ? append_escaped(to, text) : append(to, text, part->spelled);
        }
        hl_id_put_text(batch, i, (hl_text){start, to - start});
    }
    return to - reader->joined;
}

/* Escapes are rare, so it joins without them, and again if that gave more marks than it put. */
static void join_all(const hl_key_reader *reader, hl_id_batch *batch)
{
    int parts = reader->part_count;
    /* Most keys have two parts, and a constant unrolls the loop over them. */
    int64_t size = parts == 2 ? join(reader, 2, false, batch) : join(reader, parts, false, batch);
    bool any_text = false;
    for (int p = 0; p < parts; p++)
        any_text |= !reader->read[p].spelled;
    if (parts > 1 && any_text &&
        reader->backend->count_marks(reader->joined, size) > (int64_t)batch->count * (parts - 1))
        join(reader, parts, true, batch);
}

/* A key is missing if any of its parts is. */
static void gather_missing(const hl_key_reader *reader, hl_id_batch *restrict batch)
{
    int count = batch->count;
    batch->any_missing = false;
    memset(batch->missing, 0, sizeof batch->missing);
    for (int p = 0; p < reader->part_count && count > 0; p++) {
        const hl_id_batch *part = &reader->read[p].batch;
        if (!part->any_missing || !memchr(part->missing, true, count))
            continue;
        batch->any_missing = true;
        for (int i = 0; i < count; i++)
            batch->missing[i] |= part->missing[i];
    }
}

void hl_key_read(hl_key_reader *reader, int64_t first, int count, hl_id_batch *batch)
{
    /* Each part may cut the batch short. The one that cuts it last has the only problem in view. */
    const hl_id_batch *shortest = NULL;
    count = count < reader->most ? count : reader->most;
    for (int p = 0; p < reader->part_count && count > 0; p++) {
        read_part(reader, p, first, count);
        if (reader->read[p].batch.count < count) {
            shortest = &reader->read[p].batch;
            count = shortest->count;
        }
    }

    batch->integers = NULL;
    batch->count = count > 0 ? make_room(reader, count) : 0;
    batch->problem = batch->count == 0 ? HL_ID_NO_MEMORY : HL_ID_FINE;
    if (shortest && batch->count == count) {
        batch->problem = shortest->problem;
        batch->last_float = shortest->last_float;
    }
    if (batch->count > 0)
        join_all(reader, batch);
    gather_missing(reader, batch);
}

int hl_key_culprit(const hl_key_reader *reader, hl_id_problem problem)
{
    /* No part is read after one that has stopped at the key. */
    int p = 0;
    while (p + 1 < reader->part_count && reader->read[p].batch.count > 0 &&
           !(problem == HL_ID_MISSING && reader->read[p].batch.missing[0]))
        p++;
    return p;
}
