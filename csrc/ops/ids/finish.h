/* From digests to results: plain loops, which the compiler vectorises for each back end. */
#ifndef HL_OPS_IDS_FINISH_H
#define HL_OPS_IDS_FINISH_H

#include "hash/id.h"
#include "ops/ids/batch.h"

enum { FEW_THRESHOLDS = 2 * HL_LANES }; /* sweeping so many beats a binary search for each ID */

typedef const uint32_t digest_words[4][HL_ID_BATCH];

HL_INLINE int64_t n_of(digest_words d, int i)
{
    return hl_id_n(d[0][i], d[1][i]);
}

HL_INLINE void write_md5(digest_words d, int count, uint32_t *restrict out)
{
    for (int64_t i = 0; i < count; i++)
        for (int word = 0; word < 4; word++)
            out[4 * i + word] = d[word][i];
}

HL_INLINE void write_hex(digest_words d, int count, uint32_t *restrict out)
{
    uint32_t bytes[4 * HL_ID_BATCH];
    write_md5(d, count, bytes);
    for (int64_t i = 0; i < 16 * count; i++) {
        uint8_t high = ((const uint8_t *)bytes)[i] >> 4, low = ((const uint8_t *)bytes)[i] & 15;
        out[2 * i] = (uint8_t)(high + (high < 10 ? '0' : 'a' - 10));
        out[2 * i + 1] = (uint8_t)(low + (low < 10 ? '0' : 'a' - 10));
    }
}

HL_INLINE void write_numbers(const hl_id_rule *rule, int big_endian, digest_words d, int count,
                             void *restrict out)
{
    /* A word past the digest's end wraps round, and is then shifted out whole. */
    int word = rule->start / 4, skip = rule->start % 4;
    const uint32_t *a = d[word], *b = d[(word + 1) % 4], *c = d[(word + 2) % 4];
    if (rule->function == HL_ID_NUMBER32) {
        for (int i = 0; i < count; i++)
            ((uint32_t *)out)[i] = hl_id_number32(hl_id_bytes(a[i], b[i], skip), big_endian);
    } else {
        for (int i = 0; i < count; i++)
            ((uint64_t *)out)[i] = hl_id_number64(hl_id_bytes(a[i], b[i], skip),
                                                  hl_id_bytes(b[i], c[i], skip), big_endian);
    }
}

HL_INLINE void write_split(const int64_t *thresholds, int64_t parts, digest_words d, int count,
                           int64_t *restrict out)
{
    if (parts > FEW_THRESHOLDS) {
        for (int i = 0; i < count; i++)
            out[i] = hl_id_split(n_of(d, i), thresholds, parts);
        return;
    }
    int64_t n[HL_ID_BATCH];
    for (int i = 0; i < count; i++) {
        n[i] = n_of(d, i);
        out[i] = parts;
    }
    for (int t = 0; t < parts; t++)
        for (int i = 0; i < count; i++)
            out[i] -= (int64_t)(((uint64_t)n[i] - thresholds[t]) >> 63);
}

static void finish(const hl_id_rule *rule, const int64_t *thresholds, const hl_id_batch *batch,
                   void *restrict out)
{
    const int count = batch->count;
    const int64_t bound = rule->bound;
    switch (rule->function) {
    case HL_ID_MD5:
        write_md5(batch->digests, count, out);
        break;
    case HL_ID_HEX:
        write_hex(batch->digests, count, out);
        break;
    case HL_ID_UNIFORM:
        for (int i = 0; i < count; i++)
            ((double *)out)[i] = hl_id_uniform(n_of(batch->digests, i));
        break;
    case HL_ID_SAMPLE:
        for (int i = 0; i < count; i++)
            ((uint8_t *)out)[i] = ((uint64_t)n_of(batch->digests, i) - bound) >> 63;
        break;
    case HL_ID_SPLIT:
        write_split(thresholds, bound, batch->digests, count, out);
        break;
    case HL_ID_BUCKET:
        for (int i = 0; i < count; i++)
            ((int64_t *)out)[i] = hl_id_bucket(n_of(batch->digests, i), bound, 1 / (double)bound);
        break;
    default:
        if (rule->big_endian)
            write_numbers(rule, 1, batch->digests, count, out);
        else
            write_numbers(rule, 0, batch->digests, count, out);
    }
}

#endif
