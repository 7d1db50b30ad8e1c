// What the link's messages hold. The first each way is "PC", the link's version, a kind, and for
// HELLO and WELCOME a Noise handshake message, whose prologue is the first three bytes. All later
// ones are encrypted: an empty one from the caller, which proves that its hello was no replay, and
// then Requests and Replies.
#pragma once

#include "link/noise.h"
#include "link/token.h"
#include "wire/message.h"

#define LINK_VERSION 1

enum greeting_kind {
    GREETING_HELLO = 1,
    GREETING_WELCOME,
    GREETING_DENIED // the token differs, or the version does
};

struct greeting {
    uint8_t version;
    enum greeting_kind kind;
    const uint8_t *handshake; // null unless the version is ours, and the size right
};

MUST_CHECK bool envelope_parse_greeting(const uint8_t *bytes, size_t size,
                                        struct greeting *greeting);
void envelope_start_handshake(const struct token *token, struct noise_handshake *handshake);
// Empties `bytes`, and returns where the handshake message goes.
uint8_t *envelope_begin_greeting(enum greeting_kind kind, struct buffer *bytes);

// A null message is an empty one.
void envelope_seal(const ProtobufCMessage *message, struct noise_session *session,
                   struct buffer *bytes);
// Decrypts in place. Null unless the bytes are the session's next, and hold such a message.
void *envelope_open(uint8_t *bytes, size_t size, struct noise_session *session,
                    const ProtobufCMessageDescriptor *type, struct arena *arena);
