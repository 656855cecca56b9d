#include "cpu/lanes/portable.h"

#include "ops/positions/body.h"

void hl_positions_hash_portable(void *work, int64_t first, int64_t count)
{
    hash(work, first, count);
}
