// Noise_NNpsk0_25519_ChaChaPoly_SHA256 (noiseprotocol.org, revision 34), with empty handshake
// payloads:
//
//     -> psk, e
//     <- e, ee
#pragma once

#include "common/base.h"

#define NOISE_KEY_SIZE 32
#define NOISE_TAG_SIZE 16
#define NOISE_HANDSHAKE_SIZE (NOISE_KEY_SIZE + NOISE_TAG_SIZE)

struct noise_handshake {
    uint8_t chaining_key[NOISE_KEY_SIZE];
    uint8_t hash[NOISE_KEY_SIZE];
    uint8_t key[NOISE_KEY_SIZE];
    uint8_t secret[NOISE_KEY_SIZE]; // ephemeral
};

struct noise_cipher {
    uint8_t key[NOISE_KEY_SIZE];
    uint64_t nonce; // the lowest not yet used
};

struct noise_session {
    struct noise_cipher sending, receiving;
};

// Both sides start from the same prologue and pre-shared key.
void noise_init(struct noise_handshake *handshake, const void *prologue, size_t size,
                const uint8_t psk[NOISE_KEY_SIZE]);

void noise_greet(struct noise_handshake *initiator, uint8_t hello[NOISE_HANDSHAKE_SIZE]);
MUST_CHECK bool noise_respond(struct noise_handshake *responder,
                              const uint8_t hello[NOISE_HANDSHAKE_SIZE],
                              uint8_t welcome[NOISE_HANDSHAKE_SIZE], struct noise_session *session);
MUST_CHECK bool noise_conclude(struct noise_handshake *initiator,
                               const uint8_t welcome[NOISE_HANDSHAKE_SIZE],
                               struct noise_session *session);

// Encrypts in place, and puts the tag after the `size` bytes.
void noise_seal(struct noise_cipher *cipher, uint8_t *bytes, size_t size);
// Decrypts in place; `size` includes the tag. Only the next message opens.
MUST_CHECK bool noise_open(struct noise_cipher *cipher, uint8_t *bytes, size_t size);
