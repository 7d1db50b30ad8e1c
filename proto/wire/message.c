#include "wire/message.h"

#include "common/text.h"

#include <assert.h>
#include <zstd.h>

// Two bytes on the wire can stand for a hundred in memory.
#define MAX_UNPACKED_SIZE (256 * MIB)

void compress_bytes(const void *plain, size_t size, struct buffer *compressed)
{
    size_t start = compressed->size, room = ZSTD_compressBound(size);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    assert(context);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1); // expanding it verifies that
    size_t written = ZSTD_compress2(context, buffer_extend(compressed, room), room, plain, size);
    ZSTD_freeCCtx(context);
    assert(!ZSTD_isError(written));
    buffer_truncate(compressed, start + written);
}

size_t expanded_size(const void *compressed, size_t size)
{
    // "Unknown" and "error" are huge values too.
    unsigned long long claimed = ZSTD_getFrameContentSize(compressed, size);
    return MIN(claimed, MAX_EXPANDED_SIZE + 1);
}

bool expand_bytes(const void *compressed, size_t size, struct buffer *plain)
{
    size_t expected = expanded_size(compressed, size);
    return expected <= MAX_EXPANDED_SIZE &&
           ZSTD_decompress(buffer_extend(plain, expected), expected, compressed, size) == expected;
}

void message_pack(const ProtobufCMessage *message, struct buffer *bytes)
{
    protobuf_c_message_pack(message,
                            buffer_extend(bytes, protobuf_c_message_get_packed_size(message)));
}

void message_pack_compressed(const ProtobufCMessage *message, struct buffer *bytes)
{
    struct buffer plain = {0};
    message_pack(message, &plain);
    compress_bytes(plain.bytes, plain.size, bytes);
    buffer_fini(&plain);
}

void *message_create(const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    void *message = arena_allocate(arena, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

// protobuf-c takes any bytes for a string. No type contains itself, which bounds the recursion.
static void repair_strings(ProtobufCMessage *message) // NOLINT(misc-no-recursion)
{
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        void **values = (void **)((char *)message + field->offset);
        const void *quantifier = (char *)message + field->quantifier_offset;
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)quantifier;
            values = *values;
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            count = *(const uint32_t *)quantifier == field->id;
        }
        for (size_t i = 0; i < count; i++) {
            if (field->type == PROTOBUF_C_TYPE_STRING)
                text_make_valid(values[i]);
            else if (values[i])
                repair_strings(values[i]);
        }
    }
}

static void *take_from_arena(void *context, size_t size)
{
    struct arena *arena = context;
    return arena->size + size <= MAX_UNPACKED_SIZE ? arena_allocate(arena, 1, size) : NULL;
}

static void leave_in_arena(void *context, void *pointer)
{
    (void)context, (void)pointer;
}

void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                     struct arena *arena)
{
    ProtobufCAllocator allocator = {take_from_arena, leave_in_arena, arena};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (message)
        repair_strings(message);
    return message;
}

void *message_copy(const ProtobufCMessage *message, struct arena *arena)
{
    struct buffer bytes = {0};
    message_pack(message, &bytes);
    void *copy = message_unpack(message->descriptor, bytes.bytes, bytes.size, arena);
    buffer_fini(&bytes);
    return copy;
}

void *message_unpack_compressed(const ProtobufCMessageDescriptor *type, const void *bytes,
                                size_t size, struct arena *arena)
{
    struct buffer plain = {0};
    void *message = expand_bytes(bytes, size, &plain)
                        ? message_unpack(type, plain.bytes, plain.size, arena)
                        : NULL;
    buffer_fini(&plain);
    return message;
}
