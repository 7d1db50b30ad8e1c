// Protobuf messages to bytes and back, plain or compressed.
#pragma once

#include "common/arena.h"
#include "common/buffer.h"

#include <protobuf-c/protobuf-c.h>

#define MAX_MESSAGE_SIZE (16 * MIB)
#define MAX_EXPANDED_SIZE (64 * MIB)

// Both append to `bytes`.
void message_pack(const ProtobufCMessage *message, struct buffer *bytes);
void message_pack_compressed(const ProtobufCMessage *message, struct buffer *bytes);

// The message lives in `arena`, and its strings are valid UTF-8. Null if it is damaged or too big.
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                     struct arena *arena);
void *message_unpack_compressed(const ProtobufCMessageDescriptor *type, const void *bytes,
                                size_t size, struct arena *arena);

void *message_create(const ProtobufCMessageDescriptor *type, struct arena *arena);

void compress_bytes(const void *plain, size_t size, struct buffer *compressed);
MUST_CHECK bool expand_bytes(const void *compressed, size_t size, struct buffer *plain);
