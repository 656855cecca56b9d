/* The transposition that turns texts' words into lanes, for whichever lanes are defined. */
#ifndef HL_OPS_IDS_TRANSPOSE_H
#define HL_OPS_IDS_TRANSPOSE_H

#include "hash/lanes.h"

/* Four vectors hold a 4 x 4 matrix of words in each 16 bytes. This transposes every one of them. */
HL_INLINE void hl_transpose_quarters(hl_lanes rows[4])
{
    hl_lanes even[2], odd[2];
    hl_zip(rows[0], rows[2], even);
    hl_zip(rows[1], rows[3], odd);
    hl_zip(even[0], odd[0], rows);
    hl_zip(even[1], odd[1], rows + 2);
}

#endif
