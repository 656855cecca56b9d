/* Speeds up ZIP's CRC-32 by making a long message into a short one that has the same CRC. */
#ifndef HL_CPU_CRC_H
#define HL_CPU_CRC_H

#include <stdint.h>

enum { HL_CRC_FOLDED_BYTES = 64 };

/*
 * Returns how many leading bytes of `data` may be replaced with `folded` and leave the CRC as it
 * was. That is all but under 64 of them, or 0 if the back end has no carry-less multiplication.
 */
int64_t hl_crc_fold(const uint8_t *data, int64_t size, uint8_t folded[HL_CRC_FOLDED_BYTES]);

#endif
