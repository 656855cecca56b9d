// Integer IDs: each thread formats one in decimal, hashes it and writes its result.
#pragma once

#include "common.cuh"
#include "hash/decimal.h"
#include "hash/id.h"

HL_INLINE void hl_id_digest(const hl_id_prefix &prefix, uint64_t id, int is_signed,
                            uint32_t state[1][4])
{
    constexpr int reach = 16 + HL_DECIMAL_QUADS;
    const uint32_t offset = uint32_t(prefix.size % HL_MD5_BLOCK);
    uint32_t text[2 * 16] = {};
    hl_decimal number;
    hl_decimal_divide(&number, HL_DECIMAL_QUADS, uint32_t(id), uint32_t(id >> 32), is_signed);
    hl_decimal_spell(&number, HL_DECIMAL_QUADS);
    hl_decimal_align(&number, HL_DECIMAL_QUADS, offset % 4, text);

    // Moves the text up past the prefix. A variable index would send the words to local memory.
    HL_UNROLL
    for (int words = 1; words < 16; words *= 2) {
        HL_UNROLL
        for (int i = reach - 1; i >= 0; i--)
            text[i] = !(offset / 4 & words) ? text[i] : i >= words ? text[i - words] : 0;
    }

    hl_md5_plan plan; // all constants, which end up in the instructions
    hl_id_plan(&plan);
    uint32_t block[1][16];
    HL_UNROLL
    for (int i = 0; i < 16; i++)
        block[0][i] = prefix.rest[i] | text[i];
    HL_UNROLL
    for (int i = 0; i < 4; i++)
        state[0][i] = prefix.state[i];

    for (int blocks = offset + number.length > HL_MD5_LAST_BLOCK ? 2 : 1; blocks > 0; blocks--) {
        if (blocks == 1) {
            const uint64_t bits = 8 * (prefix.size + number.length);
            block[0][14] = uint32_t(bits);
            block[0][15] = uint32_t(bits >> 32);
        }
        hl_id_compress(&plan, 1, state, block);
        HL_UNROLL
        for (int i = 0; i < 16; i++)
            block[0][i] = text[16 + i];
    }
}

// The digest's four bytes from `start`.
HL_INLINE uint32_t hl_bytes_from(const uint32_t d[4], int start)
{
    const uint32_t word = start < 4 ? d[0] : start < 8 ? d[1] : start < 12 ? d[2] : d[3];
    return hl_id_bytes(word, start < 4 ? d[1] : start < 8 ? d[2] : d[3], start % 4);
}

template <typename T> HL_INLINE T &hl_result(const hl_ids_args &args, int64_t i)
{
    return reinterpret_cast<T *>(args.out)[i];
}

HL_KERNEL(hl_ids_integers, hl_ids_args)
{
    const hl_id_rule &rule = args.rule;
    HL_FOR_EACH (i, args.count) {
        uint32_t state[1][4];
        const uint64_t id =
            hl_read_integer(&hl_entry<char>(args.ids, i), args.itemsize, args.is_signed);
        hl_id_digest(rule.prefix, id, args.is_signed, state);
        const uint32_t *d = state[0];
        const int64_t n = hl_id_n(d[0], d[1]);
        switch (rule.function) {
        case HL_ID_NUMBER32:
            hl_result<uint32_t>(args, i) =
                hl_id_number32(hl_bytes_from(d, rule.start), rule.big_endian);
            break;
        case HL_ID_NUMBER64:
            hl_result<uint64_t>(args, i) = hl_id_number64(
                hl_bytes_from(d, rule.start), hl_bytes_from(d, rule.start + 4), rule.big_endian);
            break;
        case HL_ID_UNIFORM:
            hl_result<double>(args, i) = hl_id_uniform(n);
            break;
        case HL_ID_SAMPLE:
            hl_result<uint8_t>(args, i) = n < rule.bound;
            break;
        case HL_ID_SPLIT:
            hl_result<int64_t>(args, i) = (args.add ? hl_result<int64_t>(args, i) : 0) +
                                          hl_id_split(n, args.thresholds, rule.bound);
            break;
        case HL_ID_BUCKET:
            hl_result<int64_t>(args, i) = hl_id_bucket(n, rule.bound, args.reciprocal);
            break;
        default:
            hl_result<uint64_t>(args, 2 * i) = hl_join(d[0], d[1]);
            hl_result<uint64_t>(args, 2 * i + 1) = hl_join(d[2], d[3]);
        }
    }
}
