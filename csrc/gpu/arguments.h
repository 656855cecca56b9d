/* What all kernels' arguments are made of. The headers of this folder are valid C and CUDA. */
#ifndef HL_GPU_ARGUMENTS_H
#define HL_GPU_ARGUMENTS_H

#include <stdint.h>

enum { HL_BLOCK = 256 };       /* threads */
enum { HL_GPU_MAX_DIMS = 16 }; /* of a view, once coalesced */

/* Entries in GPU memory, each aligned to its size. Dense ones have one dimension. */
typedef struct {
    char *data;
    int64_t ndim;
    struct {
        int64_t length, stride; /* the stride is in bytes */
    } dims[HL_GPU_MAX_DIMS];
} hl_strided;

#endif
