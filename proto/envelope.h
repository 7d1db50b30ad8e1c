// The cleartext around each message: "PC", the link's version, a kind, and then
//
//     HELLO, WELCOME   a Noise handshake message; the prologue is the first three bytes
//     SEALED           a little-endian 64-bit nonce, and an encrypted Request or Reply
//     DENIED           nothing: the token differs, or the version does
//
// A session lasts as long as its connection.
#pragma once

#include "proto/message.h"
#include "proto/noise.h"
#include "proto/token.h"

#define LINK_VERSION 1

enum envelope_kind {
    ENVELOPE_HELLO = 1,
    ENVELOPE_WELCOME,
    ENVELOPE_SEALED,
    ENVELOPE_DENIED
};

struct envelope {
    uint8_t version;
    enum envelope_kind kind;
    uint8_t *body;
    size_t size;
};

MUST_CHECK bool envelope_parse(uint8_t *bytes, size_t size, struct envelope *envelope);
bool envelope_is_handshake(const struct envelope *envelope, enum envelope_kind kind);
// Decrypts in place. Null if the envelope is not the session's next, or holds no such message.
void *envelope_open(const struct envelope *envelope, struct noise_session *session,
                    const ProtobufCMessageDescriptor *type, struct arena *arena);

void envelope_start_handshake(const struct token *token, struct noise_handshake *handshake);
// Empties `bytes`, and returns where the body's `size` bytes go.
uint8_t *envelope_begin(enum envelope_kind kind, size_t size, struct buffer *bytes);
void envelope_seal(const ProtobufCMessage *message, struct noise_session *session,
                   struct buffer *bytes);
