/* What nvcc built, embedded. The build defines HL_FATBIN and HL_ARCHITECTURES. */
#include "gpu/driver.h"

const int hl_gpu_toolkit_version = CUDA_VERSION;
const int hl_gpu_architectures[] = {HL_ARCHITECTURES, 0};

/* cuobjdump finds kernels in a section of this name. */
__asm__(".pushsection .nv_fatbin, \"a\"\n"
        ".balign 16\n"
        ".globl hl_gpu_image\n"
        ".hidden hl_gpu_image\n"
        "hl_gpu_image:\n"
        ".incbin \"" HL_FATBIN "\"\n"
        ".popsection");
