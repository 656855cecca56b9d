/* The texts of Python objects, collected so that they can be hashed without the GIL. */
#ifndef HL_PYTHON_OPS_IDS_TEXTS_H
#define HL_PYTHON_OPS_IDS_TEXTS_H

#include "python/ops/ids.h"

enum { HL_ARENA_RESERVE = 1024 }; /* bytes: no one text takes more of the arena */

/* Short texts are copied, since a reference would cost two writes to each object's cache line. */
typedef struct {
    const hl_py_ids *call;
    int part;
    hl_id_form form;
    int64_t first, count; /* the texts are those of IDs [first, first + count) */
    hl_text *texts;
    char *spare;                      /* the arena's unused part */
    PyObject *held;                   /* a list of the objects that own the long texts */
    int64_t held_bytes, copied_bytes; /* the size of those texts, and of those that are copies */
    PyObject *types;                  /* NULL until an ID needs `optional_id_types()` */
} hl_py_texts;

/*
 * Each adds one text, or raises and returns -1. There must be room for it in `texts`, and
 * HL_ARENA_RESERVE in the arena. Only the first may run Python code.
 */
int hl_py_add_id(hl_py_texts *texts, PyObject *id);
int hl_py_add_missing(hl_py_texts *texts);
int hl_py_add_bytes(hl_py_texts *texts, hl_text text, PyObject *owner); /* NULL makes a copy */
int hl_py_add_points(hl_py_texts *texts, const char *points, int width, int64_t count);

/* Raises for the ID that would be added next, and returns -1. */
#define HL_REFUSE_NEXT(texts, ...)                                                                 \
    hl_py_ids_refuse((texts)->call, (texts)->first + (texts)->count, (texts)->part, __VA_ARGS__)

typedef enum {
    HL_NEGATIVE, /* an int64 */
    HL_MODEST,   /* both an int64 and a uint64 */
    HL_HUGE,     /* a uint64 */
    HL_TOO_WIDE,
} hl_py_int_range;

/* An int's 64 bits, if they are enough. Python code can run only if they are not. */
static inline hl_py_int_range hl_py_int_bits(PyObject *id, uint64_t *bits)
{
    int overflow;
    int64_t integer = PyLong_AsLongLongAndOverflow(id, &overflow);
    *bits = integer;
    if (overflow <= 0)
        return overflow ? HL_TOO_WIDE : integer < 0 ? HL_NEGATIVE : HL_MODEST;
    *bits = PyLong_AsSize_t(id);
    if (*bits != UINT64_MAX || !PyErr_Occurred())
        return HL_HUGE;
    PyErr_Clear();
    return HL_TOO_WIDE;
}

/* The text is the next `size` bytes of the arena. */
static inline int hl_py_add_written(hl_py_texts *texts, int64_t size)
{
    texts->texts[texts->count++] = (hl_text){texts->spare, size};
    texts->spare += size;
    return 0;
}

#endif
