/* The kernels that are written out one by one, as X(name, type of its one argument). */
#ifndef HL_OPS_KERNELS_H
#define HL_OPS_KERNELS_H

#include "ops/ids/arguments.h"
#include "ops/uniform/arguments.h"

/* clang-format off */
#define HL_KERNELS(X) \
    HL_IDS_KERNELS(X) \
    HL_UNIFORM_KERNELS(X) \
    X(hl_copy_strided, hl_strided_pair)
/* clang-format on */

#endif
