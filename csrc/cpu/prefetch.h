/* The CPU's own prefetcher follows neither many streams at once, nor reads that come in bursts. */
#ifndef HL_CPU_PREFETCH_H
#define HL_CPU_PREFETCH_H

#include <stdint.h>

/* The address may lie past the end of `data`, where adding to a pointer would be undefined. */
static inline void hl_prefetch(const void *data, int ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)data + ahead));
}

#endif
