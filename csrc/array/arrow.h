/* Apache Arrow's C data and stream interfaces, whose layout is a frozen ABI, and a way in. */
#ifndef HL_ARRAY_ARROW_H
#define HL_ARRAY_ARROW_H

#include "array/column.h"

typedef struct hl_arrow_schema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct hl_arrow_schema **children, *dictionary;
    void (*release)(struct hl_arrow_schema *);
    void *private_data;
} hl_arrow_schema;

typedef struct hl_arrow_array {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct hl_arrow_array **children, *dictionary;
    void (*release)(struct hl_arrow_array *);
    void *private_data;
} hl_arrow_array;

typedef struct hl_arrow_stream {
    int (*get_schema)(struct hl_arrow_stream *, hl_arrow_schema *);
    int (*get_next)(struct hl_arrow_stream *, hl_arrow_array *);
    const char *(*get_last_error)(struct hl_arrow_stream *);
    void (*release)(struct hl_arrow_stream *);
    void *private_data;
} hl_arrow_stream;

/* The name of the schema's extension type, which has no final NUL. Its data is NULL for none. */
hl_text hl_arrow_extension(const hl_arrow_schema *schema);

/* The bytes in an entry of this format, or 0 if they vary or it is none that we know. */
int64_t hl_arrow_fixed_width(const char *format);

/* Whether columns of this type hold IDs, or timestamps that may be dates. */
bool hl_arrow_holds_ids(const hl_arrow_schema *schema);

/*
 * Describes an array, without a copy, in columns[0], and its dictionary, if any, in columns[1].
 * Returns false if the type holds no IDs or the array's header contradicts it. Arrow states no
 * sizes for most buffers, so those that the header implies are trusted. Entries are checked as they
 * are read.
 */
bool hl_arrow_import(const hl_arrow_schema *schema, const hl_arrow_array *array,
                     hl_column columns[2]);

#endif
