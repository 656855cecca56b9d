/* Kernels that make each entry of one array from the same entry of another. */
#ifndef HL_OPS_UNIFORM_ARGUMENTS_H
#define HL_OPS_UNIFORM_ARGUMENTS_H

#include "gpu/arguments.h"

/* Both arrays are dense and aligned to 16 bytes, which is what a thread takes at a time. */
typedef struct {
    const char *in;
    char *out;
    int64_t count;
} hl_dense_pair;

typedef struct {
    hl_strided in, out;
    int64_t count;
    int64_t itemsize; /* 1, 2, 4 or 8 */
} hl_strided_pair;

#define HL_ENTRYWISE_KERNELS(X)                                                                    \
    X(hl_uniform_dense_float32, hl_dense_pair)                                                     \
    X(hl_uniform_dense_float64, hl_dense_pair)                                                     \
    X(hl_uniform_strided_float32, hl_strided_pair)                                                 \
    X(hl_uniform_strided_float64, hl_strided_pair)                                                 \
    X(hl_copy_strided, hl_strided_pair)

#endif
