#include "proto/envelope.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#define HEADER_SIZE 4
#define NONCE_SIZE 8

static const uint8_t prologue[] = {'P', 'C', LINK_VERSION};

bool envelope_parse(uint8_t *bytes, size_t size, struct envelope *envelope)
{
    if (size < HEADER_SIZE || memcmp(bytes, prologue, 2) != 0)
        return false;
    *envelope = (struct envelope){bytes[2], bytes[3], bytes + HEADER_SIZE, size - HEADER_SIZE};
    return true;
}

bool envelope_is_handshake(const struct envelope *envelope, enum envelope_kind kind)
{
    return envelope->version == LINK_VERSION && envelope->kind == kind &&
           envelope->size == NOISE_HANDSHAKE_SIZE;
}

void *envelope_open(const struct envelope *envelope, struct noise_session *session,
                    const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    if (envelope->kind != ENVELOPE_SEALED || envelope->size < NONCE_SIZE + NOISE_TAG_SIZE)
        return NULL;
    uint64_t nonce;
    memcpy(&nonce, envelope->body, NONCE_SIZE);
    uint8_t *sealed = envelope->body + NONCE_SIZE;
    size_t size = envelope->size - NONCE_SIZE;
    if (!noise_open(&session->receiving, le64toh(nonce), sealed, size))
        return NULL;
    return message_unpack(type, sealed, size - NOISE_TAG_SIZE, arena);
}

void envelope_start_handshake(const struct token *token, struct noise_handshake *handshake)
{
    uint8_t psk[NOISE_KEY_SIZE];
    crypto_hash_sha256(psk, (const uint8_t *)token->text, strlen(token->text));
    noise_init(handshake, prologue, sizeof prologue, psk);
}

uint8_t *envelope_begin(enum envelope_kind kind, size_t size, struct buffer *bytes)
{
    buffer_truncate(bytes, 0);
    buffer_append(bytes, prologue, sizeof prologue);
    *buffer_extend(bytes, 1) = kind;
    return buffer_extend(bytes, size);
}

void envelope_seal(const ProtobufCMessage *message, struct noise_session *session,
                   struct buffer *bytes)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *body = envelope_begin(ENVELOPE_SEALED, NONCE_SIZE + size + NOISE_TAG_SIZE, bytes);
    protobuf_c_message_pack(message, body + NONCE_SIZE);
    uint64_t nonce = htole64(noise_seal(&session->sending, body + NONCE_SIZE, size));
    memcpy(body, &nonce, NONCE_SIZE);
}
