// The one module that the extension embeds.
#include "common.cuh"

#include "copy.cuh"
#include "dropout.cuh"
#include "ids.cuh"
#include "permutation.cuh"
#include "positions.cuh"
#include "table.cuh"
#include "uniform.cuh"
