/* The compiled kernels, embedded. The build defines the three HL_ macros. */
#include "gpu/driver.h"

const int hl_gpu_toolkit_version = HL_TOOLKIT_VERSION; /* cuda.h may come from elsewhere */
const int hl_gpu_architectures[] = {HL_ARCHITECTURES, 0};

/* cuobjdump finds kernels in a section of this name. */
__asm__(".pushsection .nv_fatbin, \"a\"\n"
        ".balign 16\n"
        ".globl hl_gpu_image\n"
        ".hidden hl_gpu_image\n"
        "hl_gpu_image:\n"
        ".incbin \"" HL_FATBIN "\"\n"
        ".popsection");
