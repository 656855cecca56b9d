// The one module that the extension embeds.
#include "common.cuh"

#include "copy.cuh"
#include "ids.cuh"
#include "table.cuh"
#include "uniform.cuh"

// The driver checks neither names nor argument types, so the compiler holds them to the list.
#define HL_DECLARE(name, type) static_assert(sizeof(static_cast<void (*)(type)>(name)) > 0);
HL_KERNELS(HL_DECLARE)
