// Integer IDs: a thread formats each of its IDs in decimal, hashes it and writes the result.
#pragma once

#include "common.cuh"
#include "hash/decimal.h"
#include "hash/id.h"
#include "ops/ids/arguments.h"

// The words that an ID's text and its end mark can reach, from the last word of the prefix.
enum { HL_TEXT_WORDS = HL_DECIMAL_QUADS + 1 };

// Writes the ID after `offset` zero bytes, at most 3, and returns its length.
template <int quads>
HL_INLINE uint32_t hl_id_text(uint32_t low, uint32_t high, int is_signed, uint32_t offset,
                              uint32_t text[])
{
    hl_decimal number;
    hl_decimal_divide(&number, quads, low, high, is_signed);
    hl_decimal_spell(&number, quads);
    hl_decimal_align(&number, quads, offset, text);
    return number.length;
}

// After a prefix of under 32 bytes, any ID ends in the first block. Each word `at` where its text
// can begin has its own MD5, in which only the text and the length are live.
template <int at>
HL_INLINE void hl_id_after_short(const hl_id_prefix &prefix, const uint32_t text[], uint32_t length,
                                 uint32_t digest[4])
{
    uint32_t fixed[16] = {}, block[1][16], state[1][4];
    HL_UNROLL
    for (int i = 0; i < at; i++)
        fixed[i] = prefix.rest[i];
    HL_UNROLL
    for (int i = 0; i < HL_TEXT_WORDS; i++)
        block[0][at + i] = text[i];
    block[0][at] |= prefix.rest[at];
    block[0][14] = 8 * (uint32_t(prefix.size) + length);

    constexpr unsigned live = ((1 << HL_TEXT_WORDS) - 1) << at | 1 << 14;
    hl_md5_plan plan;
    hl_md5_fold(&plan, fixed);
    hl_md5_start(state[0]);
    hl_md5_steps(&plan, live, 1, 0, HL_MD5_STEPS, state, block);
    HL_UNROLL
    for (int i = 0; i < 4; i++)
        digest[i] = state[0][i] + hl_md5_initial(i);
}

// After any other prefix, the text can lie anywhere in a block, and spill into a second.
HL_INLINE void hl_id_after_long(const hl_id_prefix &prefix, uint32_t text[2 * 16], uint32_t length,
                                uint32_t state[1][4])
{
    // Moves the text up past the prefix. A variable index would send the words to local memory.
    const uint32_t offset = uint32_t(prefix.size % HL_MD5_BLOCK);
    HL_UNROLL
    for (int words = 1; words < 16; words *= 2) {
        HL_UNROLL
        for (int i = 14 + HL_TEXT_WORDS; i >= 0; i--)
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

    for (int blocks = offset + length > HL_MD5_LAST_BLOCK ? 2 : 1; blocks > 0; blocks--) {
        if (blocks == 1) {
            const uint64_t bits = 8 * (prefix.size + length);
            block[0][14] = uint32_t(bits);
            block[0][15] = uint32_t(bits >> 32);
        }
        hl_id_compress(&plan, 1, state, block);
        HL_UNROLL
        for (int i = 0; i < 16; i++)
            block[0][i] = text[16 + i];
    }
}

HL_INLINE void hl_id_digest(const hl_id_prefix &prefix, uint64_t id, int is_signed,
                            uint32_t digest[1][4])
{
    // Threads of a warp that part here meet again before MD5.
    const uint32_t low = uint32_t(id), high = uint32_t(id >> 32), offset = prefix.size % 4;
    uint32_t text[2 * 16] = {};
    const uint32_t length = high == 0
                                ? hl_id_text<HL_DECIMAL_NARROW>(low, 0, 0, offset, text)
                                : hl_id_text<HL_DECIMAL_QUADS>(low, high, is_signed, offset, text);
    // clang-format off
    switch (prefix.size < 32 ? int(prefix.size) / 4 : 8) {
    case 0: return hl_id_after_short<0>(prefix, text, length, digest[0]);
    case 1: return hl_id_after_short<1>(prefix, text, length, digest[0]);
    case 2: return hl_id_after_short<2>(prefix, text, length, digest[0]);
    case 3: return hl_id_after_short<3>(prefix, text, length, digest[0]);
    case 4: return hl_id_after_short<4>(prefix, text, length, digest[0]);
    case 5: return hl_id_after_short<5>(prefix, text, length, digest[0]);
    case 6: return hl_id_after_short<6>(prefix, text, length, digest[0]);
    case 7: return hl_id_after_short<7>(prefix, text, length, digest[0]);
    default: return hl_id_after_long(prefix, text, length, digest);
    }
    // clang-format on
}

// The digest's four bytes from `start`.
HL_INLINE uint32_t hl_bytes_from(const uint32_t d[4], int start)
{
    const uint32_t word = start < 4 ? d[0] : start < 8 ? d[1] : start < 12 ? d[2] : d[3];
    return hl_funnel(word, start < 4 ? d[1] : start < 8 ? d[2] : d[3], start & 3);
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
