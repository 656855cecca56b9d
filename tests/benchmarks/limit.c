/* The five AVX-512 instructions of an MD5 step, on registers that never wait for each other. */
#include <stdint.h>

void bare_steps(int64_t steps)
{
    for (int64_t done = 0; done < steps; done += 6)
        __asm__ volatile(".irp row, , 1, 2\n"
                         "vpaddd %%zmm30, %%zmm31, %%zmm\\row\\()0\n"
                         "vpternlogd $0x96, %%zmm30, %%zmm31, %%zmm\\row\\()1\n"
                         "vpaddd %%zmm30, %%zmm31, %%zmm\\row\\()2\n"
                         "vprold $7, %%zmm31, %%zmm\\row\\()3\n"
                         "vpaddd %%zmm30, %%zmm31, %%zmm\\row\\()4\n"
                         "vpaddd %%zmm30, %%zmm31, %%zmm\\row\\()5\n"
                         "vpternlogd $0x96, %%zmm30, %%zmm31, %%zmm\\row\\()6\n"
                         "vpaddd %%zmm30, %%zmm31, %%zmm\\row\\()7\n"
                         "vprold $7, %%zmm31, %%zmm\\row\\()8\n"
                         "vpaddd %%zmm30, %%zmm31, %%zmm\\row\\()9\n"
                         ".endr" ::); /* no vector register is live across a call */
    __asm__ volatile("vzeroupper");
}
