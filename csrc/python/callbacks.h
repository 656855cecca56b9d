/* The only way from C to the package's Python half, but for hl_py_refuse(). */
#ifndef HL_PYTHON_CALLBACKS_H
#define HL_PYTHON_CALLBACKS_H

/* The functions of hashlayer/_callbacks.py, which states their types. A test compares the lists. */
/* clang-format off */
#define HL_CALLBACKS(X) \
    X(default_threads) X(own_gpu) \
    X(share_memory) X(to_device) X(uniform_hash) X(zeros_like) X(optional_id_types) \
    X(forward) X(backward) X(first_fields) X(check_field) X(check_dims) X(read_dtype) \
    X(backprop_requirements) X(copy_layer) X(locate) \
    X(describe_layer) X(reduce_layer) X(layer_config) X(layer_type) X(layer_type_name) \
    X(resolve_group) X(aggregate) X(aggregate_and_print) X(synchronize) X(save_trace) X(timed)
/* clang-format on */

#define HL_ENUMERATE(name) hl_callback_##name,
typedef enum { HL_CALLBACKS(HL_ENUMERATE) HL_CALLBACK_COUNT } hl_callback;
#undef HL_ENUMERATE

#endif
