#include "cpu/backend.h"

#include <stdatomic.h>

static _Atomic hl_backend current = HL_PORTABLE;

const char *hl_backend_name(hl_backend backend)
{
    static const char *const names[HL_BACKEND_COUNT] = {"avx512", "avx2", "portable"};
    return names[backend];
}

bool hl_backend_is_usable(hl_backend backend)
{
#if defined(__x86_64__)
    if (backend == HL_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    if (backend == HL_AVX2)
        return __builtin_cpu_supports("avx2");
#endif
    return backend == HL_PORTABLE;
}

hl_backend hl_backend_current(void)
{
    return atomic_load_explicit(&current, memory_order_relaxed);
}

void hl_backend_select(hl_backend backend)
{
    atomic_store_explicit(&current, backend, memory_order_relaxed);
}
