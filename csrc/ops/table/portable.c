#include "cpu/lanes/portable.h"

HL_INLINE void interleave(hl_lanes a, hl_lanes b, hl_lanes merged[2])
{
    merged[0] = (hl_lanes)(hl_longs){((hl_longs)a)[0], ((hl_longs)b)[0]};
    merged[1] = (hl_lanes)(hl_longs){((hl_longs)a)[1], ((hl_longs)b)[1]};
}

#include "ops/table/body.h"

const hl_table_backend hl_table_portable = {fill, hash, shorts};
