/* What the bindings for each kind of IDs share. */
#ifndef HL_PYTHON_OPS_IDS_H
#define HL_PYTHON_OPS_IDS_H

#include "python/arrays/intake.h"

#include "array/arrow.h"
#include "ops/ids/ids.h"

/* --- ids_call.c: one call of a function of hashlayer.ids. --- */

typedef struct {
    hl_py_state *state;
    hl_id_rule rule;
    const int64_t *thresholds;
    PyObject *labels; /* a borrowed tuple, or NULL */
    bool masking;     /* missing IDs are marked instead of refused */
    bool compact;     /* as in hl_id_work */
    int part_count;

    int ndim; /* of the IDs */
    int64_t shape[HL_MAX_DIMS + 1];
    PyObject *result, *mask; /* owned; NULL if the memory is the caller's */
    char *out;               /* their memory */
    _Atomic uint64_t *missing;
} hl_py_ids;

/* Makes the result, and the mask if one is wanted, for IDs of this shape. */
int hl_py_ids_allocate(hl_py_ids *call, int ndim, const int64_t *shape);

/* Hashes the IDs at positions [first, first + count), which the parts must hold. */
int hl_py_ids_run(hl_py_ids *call, const hl_id_part *parts, int64_t first, int64_t count);

/* These raise and return -1. The first puts "the ID at position ..." before its message. */
int hl_py_ids_refuse(const hl_py_ids *call, int64_t position, int part, PyObject *error,
                     const char *format, ...);
int hl_py_ids_fault(const hl_py_ids *call, hl_id_fault fault);

/* The ends of messages that several containers give. */
#define HL_NO_TIMESTAMPS                                                                           \
    "libraries spell timestamps differently. For dates that are held as midnights, use "           \
    "hashlayer.ids.as_date(); for other times, pass a count of seconds or a text"
#define HL_USE_KEY "or join several with hashlayer.ids.key()"

/* How many of a datetime64's ticks make a day, or 0 if it is not a unit from days to picoseconds.
 */
int64_t hl_py_ticks_per_day(PyArray_DatetimeMetaData unit);

/* --- ids_objects.c: IDs that only Python or NumPy can read. --- */

typedef struct hl_py_collector hl_py_collector;

/* `ids` is a list or tuple of `count`, or an array of objects or strings with their `column`. */
hl_py_collector *hl_py_collector_new(const hl_py_ids *call, int part, hl_id_form form,
                                     PyObject *ids, const hl_column *column, int64_t count);
void hl_py_collector_free(hl_py_collector *collector);

/* Replaces `chunk`, which is empty at first, with one or more of the IDs that follow it. */
int hl_py_collect(hl_py_collector *collector, hl_id_chunk *chunk);

int hl_py_hash_object(hl_py_ids *call, PyObject *id);

/* --- ids_arrow.c: IDs in Arrow's memory. --- */

typedef struct {
    hl_id_chunk *chunks;
    int64_t chunk_count, length;
    hl_arrow_schema schema; /* these two are a stream's, and ours to release */
    hl_arrow_array *arrays;
} hl_py_arrow;

/* `schema` is None if `data` is the capsule of a stream. Zero `arrow` first, and always close it.
 */
int hl_py_arrow_open(PyObject *schema, PyObject *data, hl_id_form form, hl_py_arrow *arrow);
void hl_py_arrow_close(hl_py_arrow *arrow);

/* --- ids_columns.c --- */

/* Makes and fills the result for a tuple of `_core._Column`s: one, or the parts of a key. */
int hl_py_hash_columns(hl_py_ids *call, PyObject *columns);

#endif
