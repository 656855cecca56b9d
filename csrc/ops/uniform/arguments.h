/* The kernels of the uniform hash. */
#ifndef HL_OPS_UNIFORM_ARGUMENTS_H
#define HL_OPS_UNIFORM_ARGUMENTS_H

#include "gpu/arguments.h"

/* Both arrays are dense and aligned to 16 bytes, which is what a thread takes at a time. */
typedef struct {
    const char *in;
    char *out;
    int64_t count;
} hl_dense_pair;

#endif
