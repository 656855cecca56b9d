/*
 * Which instruction set does the work. Each job's folder has one thin file per back end, and a
 * table of their functions that is indexed by hl_backend.
 */
#ifndef HL_CPU_BACKEND_H
#define HL_CPU_BACKEND_H

#include <stdbool.h>

typedef enum { HL_AVX512, HL_AVX2, HL_PORTABLE, HL_BACKEND_COUNT } hl_backend; /* fastest first */

const char *hl_backend_name(hl_backend backend);

/* Whether this CPU, and the kernel, can run it. */
bool hl_backend_is_usable(hl_backend backend);

/* The process-wide choice: the portable one until another, usable one is selected. */
hl_backend hl_backend_current(void);
void hl_backend_select(hl_backend backend);

#endif
