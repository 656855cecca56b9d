/*
 * The floating-point mode. A thread can be set to flush subnormal numbers to zero, to round another
 * way or to trap, and the threads that it starts inherit that. The numbers are defined in IEEE
 * 754's default mode, so our work enters that mode and then gives the thread its own back.
 *
 * The compiler keeps calls and memory accesses between the two, but may move plain arithmetic. So
 * the work must read its inputs from memory, and pass its results to a call or to memory.
 */
#ifndef HL_CPU_FLOAT_MODE_H
#define HL_CPU_FLOAT_MODE_H

#include <stdint.h>

/* The control register itself, since fegetenv() takes as long as hashing a value does. */
#if defined(__x86_64__)
typedef uint32_t hl_float_mode; /* MXCSR, whose six low bits only record what has happened */
enum { HL_FLOAT_CONTROLS = 0xffc0, HL_FLOAT_DEFAULT = 0x1f80 };
#define HL_FLOAT_MODE_READ(mode) __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory")
#define HL_FLOAT_MODE_WRITE(mode) __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory")
#else
typedef uint64_t hl_float_mode; /* aarch64's FPCR */
enum { HL_FLOAT_CONTROLS = -1, HL_FLOAT_DEFAULT = 0 };
#define HL_FLOAT_MODE_READ(mode) __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory")
#define HL_FLOAT_MODE_WRITE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory")
#endif

/* Returns the thread's own mode. The slow write is skipped if that is the default already. */
static inline hl_float_mode hl_float_mode_enter(void)
{
    hl_float_mode own, standard = HL_FLOAT_DEFAULT;
    HL_FLOAT_MODE_READ(own);
    if ((own & HL_FLOAT_CONTROLS) != HL_FLOAT_DEFAULT)
        HL_FLOAT_MODE_WRITE(standard);
    return own;
}

static inline void hl_float_mode_leave(hl_float_mode own)
{
    if ((own & HL_FLOAT_CONTROLS) != HL_FLOAT_DEFAULT)
        HL_FLOAT_MODE_WRITE(own);
}

#endif
