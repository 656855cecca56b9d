#include "cpu/lanes/avx2.h"

#include "ops/dropout/body.h"

void hl_dropout_scale_avx2(const hl_dropout_rule *rule, const uint16_t *words, const char *x,
                           char *out, int64_t count)
{
    scale(rule, words, x, out, count);
}
