#include "array/arrow.h"

#include <stdlib.h>
#include <string.h>

/* No real array is larger, and sums of a few such sizes cannot overflow. */
#define MAX_BYTES ((int64_t)1 << 56)

static const struct {
    const char *format;
    hl_column_kind kind;
    int width;
} plain_types[] = {
    {"c", HL_SIGNED, 1},         {"s", HL_SIGNED, 2},          {"i", HL_SIGNED, 4},
    {"l", HL_SIGNED, 8},         {"_pli128", HL_SIGNED, 16}, /* polars' own */
    {"C", HL_UNSIGNED, 1},       {"S", HL_UNSIGNED, 2},        {"I", HL_UNSIGNED, 4},
    {"L", HL_UNSIGNED, 8},       {"_plu128", HL_UNSIGNED, 16}, {"f", HL_FLOATS, 4},
    {"g", HL_FLOATS, 8},         {"u", HL_OFFSETS, 4},         {"z", HL_OFFSETS, 4},
    {"U", HL_OFFSETS, 8},        {"Z", HL_OFFSETS, 8},         {"vu", HL_STRING_VIEWS, 16},
    {"vz", HL_STRING_VIEWS, 16}, {"n", HL_NOTHING, 0},
};

/* Dates, and timestamps with no time zone, whose name would follow the colon. */
static const struct {
    const char *format;
    int width;
    int64_t ticks_per_day;
} time_types[] = {
    {"tdD", 4, 1},         {"tdm", 8, 86400000},     {"tss:", 8, 86400},
    {"tsm:", 8, 86400000}, {"tsu:", 8, 86400000000}, {"tsn:", 8, 86400000000000},
};

static bool equals(hl_text text, const char *word)
{
    return text.size == (int64_t)strlen(word) && memcmp(text.data, word, text.size) == 0;
}

/* Metadata is a count of pairs, then each key and value after its size, all unaligned. */
static hl_text next_string(const char **cursor)
{
    int64_t size = hl_read_signed(*cursor, 4);
    hl_text text = {*cursor + 4, size < 0 ? 0 : size};
    *cursor = text.data + text.size;
    return text;
}

hl_text hl_arrow_extension(const hl_arrow_schema *schema)
{
    if (schema->metadata) {
        const char *cursor = schema->metadata + 4;
        for (int64_t pairs = hl_read_signed(schema->metadata, 4); pairs > 0; pairs--) {
            hl_text key = next_string(&cursor), value = next_string(&cursor);
            if (equals(key, "ARROW:extension:name"))
                return value;
        }
    }
    return (hl_text){NULL, 0};
}

/* "d:precision,scale", then ",bits" unless there are 128. Of scale 0, it is a plain integer. */
static bool parse_decimal(const char *format, hl_column *column)
{
    const char *scale = strchr(format, ',');
    if (!scale || strncmp(scale, ",0", 2) != 0 || (scale[2] != '\0' && scale[2] != ','))
        return false;
    long bits = scale[2] ? strtol(scale + 3, NULL, 10) : 128;
    column->kind = HL_SIGNED;
    column->width = bits / 8;
    return bits == 32 || bits == 64 || bits == 128 || bits == 256;
}

static bool parse_format(const char *format, hl_column *column)
{
    for (size_t i = 0; i < sizeof plain_types / sizeof *plain_types; i++) {
        if (strcmp(format, plain_types[i].format) == 0) {
            column->kind = plain_types[i].kind;
            column->width = plain_types[i].width;
            column->is_utf8 = format[0] == 'u' || format[0] == 'U' || strcmp(format, "vu") == 0;
            return true;
        }
    }
    for (size_t i = 0; i < sizeof time_types / sizeof *time_types; i++) {
        if (strcmp(format, time_types[i].format) == 0) {
            column->kind = HL_SIGNED;
            column->width = time_types[i].width;
            column->ticks_per_day = time_types[i].ticks_per_day;
            return true;
        }
    }
    if (strncmp(format, "w:", 2) == 0) {
        column->kind = HL_BYTES;
        column->width = strtol(format + 2, NULL, 10);
        return column->width >= 0 && column->width <= INT32_MAX;
    }
    return strncmp(format, "d:", 2) == 0 && parse_decimal(format, column);
}

int64_t hl_arrow_fixed_width(const char *format)
{
    hl_column column;
    bool known = parse_format(format, &column);
    return known && column.kind != HL_OFFSETS && column.kind != HL_STRING_VIEWS ? column.width : 0;
}

/* Other extension types give their storage a meaning that we do not know: a period, a bool. */
static bool parse_type(const hl_arrow_schema *schema, hl_column *column)
{
    *column = (hl_column){0};
    if (!schema->format || !parse_format(schema->format, column))
        return false;
    hl_text extension = hl_arrow_extension(schema);
    if (!extension.data)
        return true;
    bool fits = column->kind == HL_BYTES && column->width == 16;
    column->kind = HL_UUIDS;
    return fits && equals(extension, "arrow.uuid");
}

static bool parse_schema(const hl_arrow_schema *schema, hl_column columns[2])
{
    if (!parse_type(schema, &columns[0]))
        return false;
    if (!schema->dictionary)
        return true;
    columns[0].dictionary = &columns[1];
    return (columns[0].kind == HL_SIGNED || columns[0].kind == HL_UNSIGNED) &&
           columns[0].width <= 8 && !schema->dictionary->dictionary &&
           parse_type(schema->dictionary, &columns[1]);
}

bool hl_arrow_holds_ids(const hl_arrow_schema *schema)
{
    hl_column columns[2];
    return parse_schema(schema, columns);
}

static bool attach_offsets(const hl_arrow_array *array, hl_column *column)
{
    column->characters = array->buffers[2] ? array->buffers[2] : "";
    column->begin = hl_read_signed(column->entries, column->width);
    column->end = hl_read_signed(column->entries + column->count * column->width, column->width);
    if (column->begin < 0 || column->end < column->begin || column->end > MAX_BYTES)
        return false;
    column->bytes = column->end - column->begin;
    return array->buffers[2] || column->end == 0;
}

/* After the views come any number of buffers of characters, and then one of their sizes. */
static bool attach_string_views(const hl_arrow_array *array, hl_column *column)
{
    column->buffer_count = array->n_buffers - 3;
    column->buffers = array->buffers + 2;
    column->buffer_sizes = array->buffers[array->n_buffers - 1];
    if (column->buffer_count > 0 && !column->buffer_sizes)
        return false;
    int64_t stored = 0;
    for (int64_t i = 0; i < column->buffer_count; i++) {
        int64_t size = hl_read_signed(column->buffer_sizes + 8 * i, 8);
        if (size < 0 || size > MAX_BYTES - stored || (size > 0 && !column->buffers[i]))
            return false;
        stored += size;
    }
    /* A slice keeps all of its parent's buffers, so a sample of its own sizes is a better guide. */
    int64_t every = column->count / 64 + 1;
    double sampled = 0;
    for (int64_t i = 0; i < column->count; i += every)
        sampled += (double)every * (double)hl_read_unsigned(column->entries + i * column->width, 4);
    column->bytes = sampled < (double)stored ? (int64_t)sampled : stored;
    return true;
}

static bool attach(const hl_arrow_array *array, hl_column *column)
{
    int64_t most = MAX_BYTES / (column->width + 1);
    if (!array || array->length < 0 || array->length > most || array->offset < 0 ||
        array->offset > most)
        return false;
    column->count = array->length;
    if (column->count == 0 || column->kind == HL_NOTHING)
        return true;

    bool variable = column->kind == HL_OFFSETS || column->kind == HL_STRING_VIEWS;
    if (!array->buffers || array->n_buffers < 2 + variable)
        return false;
    if ((!array->buffers[0] && array->null_count > 0) || (!array->buffers[1] && column->width > 0))
        return false;
    column->validity = array->null_count != 0 ? array->buffers[0] : NULL;
    column->first_bit = array->offset;
    column->entries = column->width > 0 ? array->buffers[1] : "";
    column->entries += array->offset * column->width;
    column->bytes = column->count * column->width;
    if (column->kind == HL_OFFSETS)
        return attach_offsets(array, column);
    return column->kind != HL_STRING_VIEWS || attach_string_views(array, column);
}

bool hl_arrow_import(const hl_arrow_schema *schema, const hl_arrow_array *array,
                     hl_column columns[2])
{
    return parse_schema(schema, columns) && attach(array, &columns[0]) &&
           (!schema->dictionary || attach(array->dictionary, &columns[1]));
}
