#include "cpu/lanes/avx512.h"

#include "ops/dropout/body.h"

void hl_dropout_scale_avx512(const hl_dropout_rule *rule, const uint16_t *words, const char *x,
                             char *out, int64_t count)
{
    scale(rule, words, x, out, count);
}
