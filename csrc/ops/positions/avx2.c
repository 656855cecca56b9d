#include "cpu/lanes/avx2.h"

#include "ops/positions/body.h"

void hl_positions_hash_avx2(void *work, int64_t first, int64_t count)
{
    hash(work, first, count);
}
