/* What the bindings for each kind of IDs share. */
#ifndef HL_PYTHON_OPS_IDS_H
#define HL_PYTHON_OPS_IDS_H

#include "python/arrays/intake.h"

#include "ops/ids/ids.h"

/* One call of a function of hashlayer.ids. */
typedef struct {
    hl_py_state *state;
    hl_id_rule rule;
    const int64_t *thresholds;
    PyObject *labels; /* a borrowed tuple, or NULL */
    bool masking;     /* missing IDs are marked instead of refused */

    int ndim; /* of the IDs */
    int64_t shape[HL_MAX_DIMS + 1];
    PyObject *result, *mask; /* owned; NULL if the memory is the caller's */
    char *out;               /* their memory */
    bool *missing;
} hl_py_ids;

/* Makes the result, and the mask if one is wanted, for IDs of this shape. */
int hl_py_ids_allocate(hl_py_ids *call, int ndim, const int64_t *shape);

/* Hashes chunks that hold the IDs from position `first` on. */
int hl_py_ids_run(hl_py_ids *call, hl_id_chunk *chunks, int64_t chunk_count, int64_t first);

/* These raise and return -1. The first puts "the ID at position ..." before its message. */
int hl_py_ids_refuse(const hl_py_ids *call, int64_t position, PyObject *error, const char *format,
                     ...);
int hl_py_ids_fault(const hl_py_ids *call, hl_id_fault fault);

/*
 * Hashes IDs that only Python or NumPy can read: a list or tuple, or an array of objects or strings
 * with the `column` of its entries. The result must be there already.
 */
int hl_py_hash_objects(hl_py_ids *call, PyObject *ids, const hl_column *column);
int hl_py_hash_object(hl_py_ids *call, PyObject *id);

/* Makes the result too. `schema` is NULL if `data` is the capsule of a stream. */
int hl_py_hash_arrow(hl_py_ids *call, PyObject *schema, PyObject *data);

#endif
