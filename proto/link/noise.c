#include "link/noise.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

static const char protocol_name[] = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";

typedef uint8_t noise_key[NOISE_KEY_SIZE];

// RFC 5869, with the chaining key as the salt and no info.
static void derive(const noise_key chaining_key, const uint8_t *input, size_t size,
                   noise_key *outputs, uint8_t count)
{
    noise_key extracted;
    crypto_auth_hmacsha256(extracted, input, size, chaining_key);
    for (uint8_t n = 1; n <= count; n++) {
        crypto_auth_hmacsha256_state hmac;
        crypto_auth_hmacsha256_init(&hmac, extracted, sizeof extracted);
        if (n > 1)
            crypto_auth_hmacsha256_update(&hmac, outputs[n - 2], NOISE_KEY_SIZE);
        crypto_auth_hmacsha256_update(&hmac, &n, 1);
        crypto_auth_hmacsha256_final(&hmac, outputs[n - 1]);
    }
}

static void mix_hash(struct noise_handshake *handshake, const void *bytes, size_t size)
{
    crypto_hash_sha256_state sha;
    crypto_hash_sha256_init(&sha);
    crypto_hash_sha256_update(&sha, handshake->hash, NOISE_KEY_SIZE);
    crypto_hash_sha256_update(&sha, bytes, size);
    crypto_hash_sha256_final(&sha, handshake->hash);
}

static void mix_key(struct noise_handshake *handshake, const noise_key input)
{
    noise_key outputs[2];
    derive(handshake->chaining_key, input, NOISE_KEY_SIZE, outputs, 2);
    memcpy(handshake->chaining_key, outputs[0], NOISE_KEY_SIZE);
    memcpy(handshake->key, outputs[1], NOISE_KEY_SIZE);
}

static void mix_ephemeral(struct noise_handshake *handshake, const noise_key public_key)
{
    mix_hash(handshake, public_key, NOISE_KEY_SIZE);
    mix_key(handshake, public_key);
}

static void write_ephemeral(struct noise_handshake *handshake, noise_key public_key)
{
    randombytes_buf(handshake->secret, NOISE_KEY_SIZE);
    crypto_scalarmult_base(public_key, handshake->secret);
    mix_ephemeral(handshake, public_key);
}

static bool mix_shared_secret(struct noise_handshake *handshake, const noise_key their_key)
{
    noise_key shared;
    if (crypto_scalarmult(shared, handshake->secret, their_key) != 0)
        return false;
    mix_key(handshake, shared);
    sodium_memzero(shared, sizeof shared);
    return true;
}

struct nonce {
    uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
};

static struct nonce nonce_from(uint64_t counter)
{
    struct nonce nonce = {0};
    counter = htole64(counter);
    memcpy(nonce.bytes + 4, &counter, sizeof counter);
    return nonce;
}

// Each payload is the first under its key, so its nonce is 0.
static void write_tag(struct noise_handshake *handshake, uint8_t *tag)
{
    crypto_aead_chacha20poly1305_ietf_encrypt(tag, NULL, tag, 0, handshake->hash, NOISE_KEY_SIZE,
                                              NULL, nonce_from(0).bytes, handshake->key);
    mix_hash(handshake, tag, NOISE_TAG_SIZE);
}

static bool check_tag(struct noise_handshake *handshake, const uint8_t *tag)
{
    uint8_t expected[NOISE_TAG_SIZE];
    write_tag(handshake, expected);
    return crypto_verify_16(expected, tag) == 0;
}

static void split(struct noise_handshake *handshake, struct noise_cipher *from_initiator,
                  struct noise_cipher *from_responder)
{
    noise_key outputs[2];
    derive(handshake->chaining_key, (const uint8_t *)"", 0, outputs, 2);
    memcpy(from_initiator->key, outputs[0], NOISE_KEY_SIZE);
    memcpy(from_responder->key, outputs[1], NOISE_KEY_SIZE);
    from_initiator->nonce = from_responder->nonce = 0;
    sodium_memzero(handshake, sizeof *handshake);
}

void noise_init(struct noise_handshake *handshake, const void *prologue, size_t size,
                const uint8_t psk[NOISE_KEY_SIZE])
{
    crypto_hash_sha256(handshake->hash, (const uint8_t *)protocol_name, strlen(protocol_name));
    memcpy(handshake->chaining_key, handshake->hash, NOISE_KEY_SIZE);
    mix_hash(handshake, prologue, size);

    noise_key outputs[3];
    derive(handshake->chaining_key, psk, NOISE_KEY_SIZE, outputs, 3);
    memcpy(handshake->chaining_key, outputs[0], NOISE_KEY_SIZE);
    mix_hash(handshake, outputs[1], NOISE_KEY_SIZE);
    memcpy(handshake->key, outputs[2], NOISE_KEY_SIZE);
}

void noise_greet(struct noise_handshake *initiator, uint8_t hello[NOISE_HANDSHAKE_SIZE])
{
    write_ephemeral(initiator, hello);
    write_tag(initiator, hello + NOISE_KEY_SIZE);
}

bool noise_respond(struct noise_handshake *responder, const uint8_t hello[NOISE_HANDSHAKE_SIZE],
                   uint8_t welcome[NOISE_HANDSHAKE_SIZE], struct noise_session *session)
{
    mix_ephemeral(responder, hello);
    if (!check_tag(responder, hello + NOISE_KEY_SIZE))
        return false;
    write_ephemeral(responder, welcome);
    if (!mix_shared_secret(responder, hello))
        return false;
    write_tag(responder, welcome + NOISE_KEY_SIZE);
    split(responder, &session->receiving, &session->sending);
    return true;
}

bool noise_conclude(struct noise_handshake *initiator, const uint8_t welcome[NOISE_HANDSHAKE_SIZE],
                    struct noise_session *session)
{
    mix_ephemeral(initiator, welcome);
    if (!mix_shared_secret(initiator, welcome) || !check_tag(initiator, welcome + NOISE_KEY_SIZE))
        return false;
    split(initiator, &session->sending, &session->receiving);
    return true;
}

void noise_seal(struct noise_cipher *cipher, uint8_t *bytes, size_t size)
{
    crypto_aead_chacha20poly1305_ietf_encrypt(bytes, NULL, bytes, size, NULL, 0, NULL,
                                              nonce_from(cipher->nonce++).bytes, cipher->key);
}

bool noise_open(struct noise_cipher *cipher, uint8_t *bytes, size_t size)
{
    bool is_genuine = crypto_aead_chacha20poly1305_ietf_decrypt(
                          bytes, NULL, NULL, bytes, size, NULL, 0, nonce_from(cipher->nonce).bytes,
                          cipher->key) == 0;
    cipher->nonce += is_genuine;
    return is_genuine;
}
