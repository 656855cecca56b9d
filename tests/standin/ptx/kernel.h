/* What the stand-in driver and a translated kernel know of each other. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t begin, size;
} ptx_range;

typedef enum { PTX_OUT_OF_BOUNDS, PTX_MISALIGNED, PTX_DIVISION_BY_ZERO } ptx_fault;

typedef struct {
    uint32_t tid, ntid, ctaid, nctaid;
    ptx_range parameter;
    ptx_range
        *memory; /* the allocations that the thread may touch, in an order that it may change */
    uint64_t allocations;
    int rcp_ulps;            /* how far rcp.approx is from the nearest float */
    void (*stop)(ptx_fault); /* ends the launch, and does not return */
} ptx_thread;

/* The kernel NAME is exported as ptx_kernel_NAME. */
typedef struct {
    uint32_t parameter_size, most_threads;
    void (*run)(const ptx_thread *);
} ptx_kernel;
