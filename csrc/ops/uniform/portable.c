#include "cpu/lanes/portable.h"

#include "ops/uniform/convert.h"

HL_INLINE hl_floats unit_floats(hl_lanes low, hl_lanes high)
{
    hl_doubles units[2];
    unit_doubles_for_floats(low, high, units);
#if defined(__x86_64__)
    return _mm_movelh_ps(_mm_cvtpd_ps(units[0]), _mm_cvtpd_ps(units[1]));
#else
    return vcvt_high_f32_f64(vcvt_f32_f64(units[0]), units[1]);
#endif
}

#include "ops/uniform/body.h"

const hl_uniform_backend hl_uniform_portable = {hash_float32, hash_float64};
