/* A message, prefix and text, as the blocks that MD5 takes. */
#ifndef HL_OPS_IDS_MESSAGE_H
#define HL_OPS_IDS_MESSAGE_H

#include "hash/decimal.h"
#include "hash/id.h"
#include "ops/ids/rule.h"
#include "ops/ids/text.h"

/* The part of a text that is still to be hashed. */
typedef struct {
    const char *next;
    int64_t left;  /* bytes, or -1 once the end mark is written too */
    uint64_t bits; /* the whole message's length */
    int offset;    /* where the text goes in the next block: after the prefix, or at 0 */
} hl_message;

HL_INLINE hl_message hl_message_start(const hl_id_prefix *prefix, hl_text text)
{
    return (hl_message){text.data, text.size, 8 * (prefix->size + text.size),
                        (int)(prefix->size % HL_MD5_BLOCK)};
}

/* Hashes the rest of a message in ordinary registers, which take one message faster than lanes. */
void hl_message_finish(const hl_id_prefix *prefix, hl_message message, uint32_t state[4]);

#ifndef HL_HAS_FILL_BLOCK
/* `background`, overwritten from `offset` by `size` bytes of text and, if it fits, the end mark. */
HL_INLINE void hl_fill_block(char *block, const void *background, int offset, const char *text,
                             int size)
{
    memcpy(block, background, HL_MD5_BLOCK);
    hl_copy_short(block + offset, text, size);
    if (offset + size < HL_MD5_BLOCK)
        block[offset + size] = (char)HL_MD5_END_MARK;
}
#endif

/* Writes the message's next block, and returns whether that is its last. */
HL_INLINE bool hl_message_next(const hl_id_prefix *prefix, hl_message *message, char *block)
{
    static const uint32_t zeros[16];
    int offset = message->offset, room = HL_MD5_BLOCK - offset;
    int64_t left = message->left;
    int size = left < room ? (int)left : room;
    if (left < 0)
        memset(block, 0, HL_MD5_BLOCK);
    else
        hl_fill_block(block, offset ? prefix->rest : zeros, offset, message->next, size);
    if (offset + left <= HL_MD5_LAST_BLOCK) {
        memcpy(block + HL_MD5_BLOCK - 8, &message->bits, 8);
        return true;
    }
    message->next += size;
    message->left = left < room ? -1 : left - room;
    message->offset = 0;
    return false;
}

#endif
