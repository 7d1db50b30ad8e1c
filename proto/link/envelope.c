#include "link/envelope.h"

#include <sodium.h>
#include <string.h>

#define HEADER_SIZE 4

static const uint8_t prologue[] = {'P', 'C', LINK_VERSION};

bool envelope_parse_greeting(const uint8_t *bytes, size_t size, struct greeting *greeting)
{
    if (size < HEADER_SIZE || memcmp(bytes, prologue, 2) != 0)
        return false;
    bool has_handshake = bytes[2] == LINK_VERSION && size == HEADER_SIZE + NOISE_HANDSHAKE_SIZE;
    *greeting = (struct greeting){bytes[2], bytes[3], has_handshake ? bytes + HEADER_SIZE : NULL};
    return true;
}

void envelope_start_handshake(const struct token *token, struct noise_handshake *handshake)
{
    uint8_t psk[NOISE_KEY_SIZE];
    crypto_hash_sha256(psk, (const uint8_t *)token->text, strlen(token->text));
    noise_init(handshake, prologue, sizeof prologue, psk);
}

uint8_t *envelope_begin_greeting(enum greeting_kind kind, struct buffer *bytes)
{
    buffer_truncate(bytes, 0);
    buffer_append(bytes, prologue, sizeof prologue);
    *buffer_extend(bytes, 1) = kind;
    return buffer_extend(bytes, kind == GREETING_DENIED ? 0 : NOISE_HANDSHAKE_SIZE);
}

void envelope_seal(const ProtobufCMessage *message, struct noise_session *session,
                   struct buffer *bytes)
{
    buffer_truncate(bytes, 0);
    if (message)
        message_pack(message, bytes);
    buffer_extend(bytes, NOISE_TAG_SIZE);
    noise_seal(&session->sending, bytes->bytes, bytes->size - NOISE_TAG_SIZE);
}

void *envelope_open(uint8_t *bytes, size_t size, struct noise_session *session,
                    const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    return noise_open(&session->receiving, bytes, size)
               ? message_unpack(type, bytes, size - NOISE_TAG_SIZE, arena)
               : NULL;
}
