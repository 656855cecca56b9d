/* DLPack 1.x's structures, as far as they are used here. Their layout is that of the standard. */
#ifndef HL_ARRAY_DLPACK_H
#define HL_ARRAY_DLPACK_H

#include <stdint.h>

enum { HL_DL_CPU = 1, HL_DL_CUDA = 2, HL_DL_CUDA_HOST = 3, HL_DL_CUDA_MANAGED = 13 };
enum { HL_DL_READ_ONLY = 1, HL_DL_IS_COPIED = 2 };

/* NumPy's letter for each type code, or '?' where it has none. */
#define HL_DL_KINDS "iuf??cb"

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in entries; NULL for C order */
    uint64_t byte_offset;
} hl_dl_tensor;

typedef struct hl_dl_legacy {
    hl_dl_tensor tensor;
    void *context;
    void (*deleter)(struct hl_dl_legacy *self); /* may be NULL */
} hl_dl_legacy;

typedef struct hl_dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct hl_dl_versioned *self); /* may be NULL */
    uint64_t flags;
    hl_dl_tensor tensor;
} hl_dl_versioned;

#endif
