// Protobuf messages to bytes and back, plain or compressed.
#pragma once

#include "common/arena.h"
#include "common/buffer.h"

#include <protobuf-c/protobuf-c.h>

#define MAX_MESSAGE_SIZE (16 * MIB)
#define MAX_EXPANDED_SIZE (64 * MIB)
#define MAX_SOURCE_SIZE (2 * MIB)
#define MAX_EXCERPTS 512 // in one batch
#define SOURCE_FINGERPRINT_SIZE 16

// These numbers are stored.
enum source_mode {
    SOURCE_EXCERPTS,
    SOURCE_NONE,
    SOURCE_WHOLE
};
#define MAX_INVENTORY_ENTRIES 4096 // which fit in a message

// Both append to `bytes`.
void message_pack(const ProtobufCMessage *message, struct buffer *bytes);
void message_pack_compressed(const ProtobufCMessage *message, struct buffer *bytes);

// The message lives in `arena`, and its strings are valid UTF-8. Null if it is damaged or too big.
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                     struct arena *arena);
void *message_unpack_compressed(const ProtobufCMessageDescriptor *type, const void *bytes,
                                size_t size, struct arena *arena);

void *message_create(const ProtobufCMessageDescriptor *type, struct arena *arena);
void *message_copy(const ProtobufCMessage *message, struct arena *arena); // null if it is too big

void compress_bytes(const void *plain, size_t size, struct buffer *compressed);
// What the bytes claim to expand to; more than MAX_EXPANDED_SIZE if they do not say.
size_t expanded_size(const void *compressed, size_t size);
MUST_CHECK bool expand_bytes(const void *compressed, size_t size, struct buffer *plain);
