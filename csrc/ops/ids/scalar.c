/* One message at a time: prefixes, single IDs, and the longest few of a batch. */
#include "ops/ids/ids.h"
#include "ops/ids/message.h"

static void compress(uint32_t state[4], uint32_t words[16])
{
    hl_md5_plan plan;
    hl_id_plan(&plan);
    hl_id_compress(&plan, 1, (hl_lanes(*)[4])state, (hl_lanes(*)[16])words);
}

void hl_message_finish(const hl_id_prefix *prefix, hl_message message, uint32_t state[4])
{
    for (bool last = false; !last;) {
        uint32_t words[16];
        last = hl_message_next(prefix, &message, (char *)words);
        compress(state, words);
    }
}

void hl_id_prefix_init(hl_id_prefix *prefix, hl_text text)
{
    prefix->size = text.size;
    hl_md5_start(prefix->state);
    for (; text.size >= HL_MD5_BLOCK; text.data += HL_MD5_BLOCK, text.size -= HL_MD5_BLOCK) {
        memcpy(prefix->rest, text.data, HL_MD5_BLOCK);
        compress(prefix->state, prefix->rest);
    }
    memset(prefix->rest, 0, HL_MD5_BLOCK);
    memcpy(prefix->rest, text.data, text.size);
}

void hl_id_hash_one(const hl_id_prefix *prefix, hl_id_batch *batch)
{
    uint32_t state[4];
    memcpy(state, prefix->state, sizeof state);
    hl_message_finish(prefix, hl_message_start(prefix, hl_id_text_at(batch, 0)), state);
    for (int i = 0; i < 4; i++)
        batch->digests[i][0] = state[i];
}
