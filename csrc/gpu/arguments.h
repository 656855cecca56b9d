/* What all kernels' arguments are made of. Like each operation's arguments.h, it is valid C and
 * CUDA. */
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

/* Two arrays with the same number of entries, for a kernel that makes each from its partner. */
typedef struct {
    hl_strided in, out;
    int64_t count;
    int64_t itemsize; /* 1, 2, 4 or 8 */
} hl_strided_pair;

#endif
