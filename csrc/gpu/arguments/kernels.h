/* Every kernel, as X(name, type of its one argument). */
#ifndef HL_GPU_ARGUMENTS_KERNELS_H
#define HL_GPU_ARGUMENTS_KERNELS_H

#include "gpu/arguments/entrywise.h"
#include "gpu/arguments/ids.h"
#include "gpu/arguments/table.h"

/* clang-format off */
#define HL_KERNELS(X) \
    HL_IDS_KERNELS(X) \
    HL_TABLE_KERNELS(X) \
    HL_ENTRYWISE_KERNELS(X)
/* clang-format on */

#endif
