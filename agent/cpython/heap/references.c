#include "heap/references.h"

#include "common/text.h"

#define PIECE 1024 // entries of a table that are read after one look at where it is
#define FEW 64     // for so few, a copy from a moment ago will do
#define MAX_SHARED_KEYS 4096
#define MAX_FRAME_SLOTS 65536
#define MAX_DIMENSIONS 64
#define MAX_EMPTY_PAGES 16
#define MAX_CLASSES 65536
#define GENERAL_KEYS 0 // the one kind whose entries hold a hash

// NumPy's ABI, from the end of an object's header.
enum {
    ARRAY_DATA = 0,
    ARRAY_DIMENSION_COUNT = 8,
    ARRAY_DIMENSIONS = 16,
    ARRAY_STRIDES = 24,
    ARRAY_BASE = 32,
    ARRAY_DESCRIPTION = 40,
    ARRAY_FLAGS = 48,
    ARRAY_OWNS_DATA = 4,
    DESCRIPTION_KIND = 8,
};

// A deque's, from its length; and then those of its blocks, which are in a list.
enum {
    DEQUE_FIRST_BLOCK = 8,
    DEQUE_FIRST_INDEX = 24,
    DEQUE_BLOCK_ITEMS = 8,
    DEQUE_BLOCK_LENGTH = 64,
    DEQUE_BLOCK_NEXT = DEQUE_BLOCK_ITEMS + DEQUE_BLOCK_LENGTH * WORD,
};

// C++ classes whose data may come from an allocator that we cannot read.
static const struct buffer_class {
    const char *mangled_name;
    int32_t data, size;
} buffer_classes[] = {
    {"N5arrow10PoolBufferE", 16, 32},
    {"N3c1011StorageImplE", 16, 48},
};

// Entries of one size, in which each of some words is a reference.
struct table {
    remote_address start;
    uint64_t count;
    uint32_t stride;       // in words
    int32_t key, value;    // which words, or ABSENT
    remote_address values; // if they are apart from their keys
    struct reference part; // the allocation that it lies in
};
typedef struct table table_finder(struct heap *heap, remote_address object);

static void take(struct reference_sink *sink, struct reference reference)
{
    if (reference.target >= PAGE_BYTES && !(sink->skips_objects && reference.role == TO_AN_OBJECT))
        sink->take(sink->context, &reference);
}

static struct table find_tuple_table(struct heap *heap, remote_address tuple)
{
    const struct layout *layout = &heap->python.layout;
    return (struct table){tuple + layout->tuple_items,
                          heap_word(heap, tuple + layout->object_length), 1, ABSENT, .value = 0};
}

static struct table find_list_table(struct heap *heap, remote_address list)
{
    const struct layout *layout = &heap->python.layout;
    remote_address items = heap_word(heap, list + layout->list_items);
    return (struct table){
        items,
        heap_word(heap, list + layout->object_length),
        1,
        ABSENT,
        0,
        .part = {items, TO_A_TABLE, .size = heap_word(heap, list + layout->list_capacity) * WORD}};
}

static struct table find_set_table(struct heap *heap, remote_address set)
{
    const struct layout *layout = &heap->python.layout;
    remote_address slots = heap_word(heap, set + layout->set_table);
    uint64_t count = heap_word(heap, set + layout->set_mask) + 1;
    bool is_inline = slots - set < PAGE_BYTES / 16;
    return (struct table){
        slots, count,  2,
        0,     ABSENT, .part = {is_inline ? 0 : slots, TO_A_TABLE, .size = count * 2 * WORD}};
}

static struct table find_keys_table(struct heap *heap, remote_address keys)
{
    const struct layout *layout = &heap->python.layout;
    uint64_t index_size;
    uint32_t stride = 3;
    if (layout->keys_kind == ABSENT) {
        uint64_t capacity = heap_word(heap, keys + layout->keys_capacity);
        index_size = capacity * (capacity <= 0xff ? 1 : capacity <= 0xffff ? 2 : 4);
    } else {
        index_size =
            UINT64_C(1) << (pages_field(&heap->pages, keys + layout->keys_log2_index_size, 1) & 63);
        stride -= pages_field(&heap->pages, keys + layout->keys_kind, 1) != GENERAL_KEYS;
    }
    uint64_t count = heap_word(heap, keys + layout->keys_count),
             offset = layout->keys_indices + index_size;
    return (struct table){
        keys + offset,
        count,
        stride,
        (int32_t)stride - 2,
        (int32_t)stride - 1,
        .part = {count ? keys : 0, TO_A_TABLE, .size = offset + count * stride * WORD}};
}

static struct table find_dict_table(struct heap *heap, remote_address dict)
{
    const struct layout *layout = &heap->python.layout;
    struct table table = find_keys_table(heap, heap_word(heap, dict + layout->dict_keys));
    remote_address values = heap_word(heap, dict + layout->dict_values);
    if (values) {
        table.values = values + layout->values_items;
        table.part =
            (struct reference){table.count ? values : 0, TO_A_TABLE, .size = table.count * WORD};
    }
    return table;
}

// A view only refers to the array that owns the data.
static struct table find_array_table(struct heap *heap, remote_address array)
{
    remote_address body = array + heap->python.layout.object_size,
                   data = heap_word(heap, body + ARRAY_DATA),
                   description = heap_word(heap, body + ARRAY_DESCRIPTION);
    if (!(pages_field(&heap->pages, body + ARRAY_FLAGS, 4) & ARRAY_OWNS_DATA))
        return (struct table){0};
    uint64_t size = 0, count = pages_field(&heap->pages, body + ARRAY_DIMENSION_COUNT, 4);
    remote_address lengths = heap_word(heap, body + ARRAY_DIMENSIONS),
                   strides = heap_word(heap, body + ARRAY_STRIDES);
    for (uint64_t i = 0; i < MIN(count, MAX_DIMENSIONS); i++) {
        uint64_t extent = heap_word(heap, lengths + i * WORD) * heap_word(heap, strides + i * WORD);
        size = MAX(size, extent);
    }
    bool has_objects =
        pages_field(&heap->pages, description + heap->python.layout.object_size + DESCRIPTION_KIND,
                    1) == 'O';
    return (struct table){data, has_objects ? size / WORD : 0,
                          1,    ABSENT,
                          0,    .part = {data, TO_A_BUFFER, .size = size}};
}

static void take_entry(struct reference_sink *sink, const struct table *table, uint64_t index,
                       uint64_t weight)
{
    struct heap *heap = sink->heap;
    remote_address entry = table->start + index * table->stride * WORD;
    remote_address key = table->key == ABSENT ? 0 : heap_word(heap, entry + table->key * WORD);
    remote_address value = table->values            ? heap_word(heap, table->values + index * WORD)
                           : table->value == ABSENT ? 0
                                                    : heap_word(heap, entry + table->value * WORD);
    take(sink, (struct reference){key, TO_AN_OBJECT, .weight = weight});
    take(sink, (struct reference){value, TO_AN_OBJECT, 0, weight, key ? AS_A_VALUE : AS_AN_ITEM,
                                  key ? key : index});
}

// A table moves when it grows, so a large one is found anew for each piece.
static void take_table(struct reference_sink *sink, remote_address object, table_finder *find)
{
    struct heap *heap = sink->heap;
    struct table table = find(heap, object);
    take(sink, table.part);
    uint64_t count = sink->skips_objects ? 0 : table.count;
    if (count > (uint64_t)heap->pages.footprint.private_bytes)
        return;
    uint64_t step = sink->max_sample ? count / sink->max_sample + 1 : 1;
    for (uint64_t first = 0; first < count && heap_spend(heap, MIN(count, PIECE));
         first += PIECE * step) {
        if (count > FEW) {
            pages_forget(&heap->pages, object, 0);
            table = find(heap, object);
            pages_forget(&heap->pages, table.start + first * table.stride * WORD,
                         MIN(count, PIECE) * table.stride * WORD);
        }
        for (uint64_t i = first; i < MIN(first + PIECE * step, count); i += step) {
            uint64_t index = step > 1 ? i + hash_mix(object, i) % step : i;
            if (index < table.count)
                take_entry(sink, &table, index, step - 1);
        }
    }
}

static void take_deque(struct reference_sink *sink, remote_address deque)
{
    struct heap *heap = sink->heap;
    remote_address length = deque + heap->python.layout.object_length;
    pages_forget(&heap->pages, deque, 0);
    remote_address block = heap_word(heap, length + DEQUE_FIRST_BLOCK);
    uint64_t first = heap_word(heap, length + DEQUE_FIRST_INDEX) % DEQUE_BLOCK_LENGTH,
             count =
                 MIN(heap_word(heap, length), (uint64_t)heap->pages.footprint.private_bytes / WORD),
             step = sink->max_sample ? count / sink->max_sample + 1 : 1;
    for (uint64_t start = 0;
         block && start <= first + count && heap_spend(heap, DEQUE_BLOCK_LENGTH);
         start += DEQUE_BLOCK_LENGTH) {
        if (start / DEQUE_BLOCK_LENGTH % step == 0)
            take(sink, (struct reference){block, TO_A_TABLE, DEQUE_BLOCK_NEXT + WORD,
                                          .weight = step - 1});
        for (uint64_t i = MAX(start, first); i < MIN(start + DEQUE_BLOCK_LENGTH, first + count);
             i++)
            if (i % step == 0)
                take(sink, (struct reference){
                               heap_word(heap, block + DEQUE_BLOCK_ITEMS + (i - start) * WORD),
                               TO_AN_OBJECT, .weight = step - 1});
        block = heap_word(heap, block + DEQUE_BLOCK_NEXT);
    }
}

static void take_fields(struct reference_sink *sink, const struct heap_type *type,
                        remote_address object, uint64_t start, uint64_t end)
{
    heap_spend(sink->heap, (end - MIN(start, end)) / WORD);
    for (uint64_t at = start; at + WORD <= end; at += WORD)
        if ((int64_t)at != type->weak_list_offset)
            take(sink, (struct reference){heap_word(sink->heap, object + at), TO_ANYTHING,
                                          .place = (int64_t)at == type->dict_offset ? AS_A_NAMESPACE
                                                                                    : AS_A_FIELD,
                                          .where = at});
}

// Until something asks for its __dict__, an instance has only an array of values.
static void take_attributes(struct reference_sink *sink, const struct heap_type *type,
                            remote_address object, uint64_t room)
{
    struct heap *heap = sink->heap;
    const struct layout *layout = &heap->python.layout;
    remote_address dict = heap_word(heap, object - layout->managed_dict), values = 0;
    bool is_inline =
        layout->inline_values_flag != ABSENT && type->flags & layout->inline_values_flag;
    if (layout->managed_values_tag != ABSENT && dict & layout->managed_values_tag)
        values = dict + layout->managed_values_tag;
    else if (dict)
        take(sink, (struct reference){dict, TO_AN_OBJECT, .place = AS_A_NAMESPACE});
    else if (layout->managed_values != ABSENT)
        values = heap_word(heap, object - layout->managed_values);
    else if (is_inline)
        values = object + type->basic_size;
    struct block block;
    if (!values || !type->shared_keys ||
        (!is_inline && !blocks_find(&heap->blocks, values, &block)))
        return;
    if (!is_inline)
        take(sink, (struct reference){values, .role = TO_A_TABLE});
    remote_address end = is_inline ? object + room : block.start + block.size;
    uint64_t count =
        sink->skips_objects ? 0 : heap_word(heap, type->shared_keys + layout->keys_count);
    values += layout->values_items;
    for (uint64_t i = 0; i < MIN(count, MAX_SHARED_KEYS) && values + i * WORD < end; i++)
        take(sink, (struct reference){heap_word(heap, values + i * WORD), TO_AN_OBJECT,
                                      .place = AS_AN_ATTRIBUTE, .where = i});
}

// Of a frame that lies within an object, and is not running.
static void take_locals(struct reference_sink *sink, remote_address frame, remote_address end)
{
    struct heap *heap = sink->heap;
    const struct layout *layout = &heap->python.layout;
    int32_t offset = layout->frame_locals == ABSENT ? layout->frame_size : layout->frame_locals;
    remote_address first = frame + offset;
    int64_t count =
        layout->frame_stack_pointer != ABSENT
            ? (int64_t)(heap_word(heap, frame + layout->frame_stack_pointer) - first) / WORD
        : layout->frame_stack_depth != ABSENT
            ? (int32_t)pages_field(&heap->pages, frame + layout->frame_stack_depth, 4)
            : (int64_t)heap_word(heap, frame + layout->object_length);
    uint64_t mask = layout->reference_tag_mask == ABSENT ? 0 : layout->reference_tag_mask;
    for (int64_t i = 0; i < MIN(count, MAX_FRAME_SLOTS) && first + i * WORD < end; i++)
        take(sink, (struct reference){heap_word(heap, first + i * WORD) & ~mask, TO_AN_OBJECT,
                                      frame, .place = AS_A_LOCAL, .where = i});
    if (layout->frame_function != ABSENT)
        take(sink, (struct reference){heap_word(heap, frame + layout->frame_function) & ~mask,
                                      .role = TO_AN_OBJECT});
}

static void take_by_form(struct reference_sink *sink, const struct heap_type *type,
                         remote_address object, uint64_t room)
{
    static table_finder *const finders[] = {
        [FORM_TUPLE] = find_tuple_table, [FORM_LIST] = find_list_table,
        [FORM_DICT] = find_dict_table,   [FORM_SET] = find_set_table,
        [FORM_ARRAY] = find_array_table,
    };
    struct heap *heap = sink->heap;
    const struct layout *layout = &heap->python.layout;
    enum form form = heap_kind(heap, type)->form;
    if (form < COUNT_OF(finders) && finders[form])
        take_table(sink, object, finders[form]);
    if (form == FORM_DEQUE) {
        take_deque(sink, object);
    } else if (form == FORM_ARRAY) {
        remote_address body = object + layout->object_size;
        take(sink, (struct reference){heap_word(heap, body + ARRAY_BASE), .role = TO_AN_OBJECT});
        take(sink,
             (struct reference){heap_word(heap, body + ARRAY_DESCRIPTION), .role = TO_AN_OBJECT});
        take(sink,
             (struct reference){heap_word(heap, body + ARRAY_DIMENSIONS), .role = TO_A_TABLE});
    } else if (form == FORM_WEAK_REFERENCE) { // its callback
        take(sink,
             (struct reference){heap_word(heap, object + layout->weak_reference_object + WORD),
                                .role = TO_AN_OBJECT});
    } else if (form == FORM_GENERATOR) {
        take_fields(sink, type, object, layout->object_size, layout->generator_frame);
        if ((int8_t)pages_field(&heap->pages, object + layout->generator_state, 1) <
            layout->generator_state_ended)
            take_locals(sink, object + layout->generator_frame, object + room);
    } else if (form == FORM_FRAME) {
        bool has_own = layout->frame_object_frame != ABSENT;
        remote_address frame =
            has_own ? heap_word(heap, object + layout->frame_object_frame) : object;
        take_fields(sink, type, object, layout->object_size,
                    has_own ? MIN(frame - object, type->form_size - layout->frame_size)
                            : (uint64_t)layout->frame_stack_base);
        if (frame - object < room)
            take_locals(sink, frame, object + room);
    }
}

struct heap_type *references_of_object(struct reference_sink *sink, struct block block,
                                       remote_address object)
{
    struct heap *heap = sink->heap;
    struct heap_type *type = heap_type_of(&heap->types, object);
    if (!type || !heap_spend(heap, 1) || heap_kind(heap, type)->form == FORM_LEAF)
        return type;
    uint64_t room = block.start + block.size - object;
    if (type->flags & heap->python.layout.managed_dict_flag)
        take_attributes(sink, type, object, room);
    take_by_form(sink, type, object, room);
    // A subclass of tuple has its items in the place of any fields.
    if (heap_kind(heap, type)->form != FORM_TUPLE)
        take_fields(sink, type, object, type->form_size, MIN(type->basic_size, room));
    return type;
}

remote_address references_shared_key(struct heap *heap, remote_address keys, uint64_t index)
{
    struct table table = find_keys_table(heap, keys);
    return heap_word(heap, table.start + (index * table.stride + table.key) * WORD);
}

// A virtual table follows a pointer to its class's description, whose second word is the name.
static const struct buffer_class *find_buffer_class(struct reference_sink *sink,
                                                    remote_address virtual_table)
{
    struct heap *heap = sink->heap;
    uint64_t known = map_get(&sink->buffer_classes, virtual_table);
    const struct area *area = known ? NULL : pages_find_area(&heap->pages, virtual_table);
    if (area && area->kind >= AREA_VARIABLES && sink->buffer_classes.count < MAX_CLASSES) {
        remote_address description = heap_word(heap, virtual_table - WORD);
        char name[32] = "";
        bool is_read =
            description && memory_read(heap->python.memory, heap_word(heap, description + WORD),
                                       sizeof name - 1, name);
        for (known = 1; known <= COUNT_OF(buffer_classes); known++)
            if (is_read && text_equal(name, buffer_classes[known - 1].mangled_name))
                break;
        map_put(&sink->buffer_classes, virtual_table, known);
    }
    return known && known <= COUNT_OF(buffer_classes) ? &buffer_classes[known - 1] : NULL;
}

// Most large blocks are data. One is read only for as long as its pages have pointers.
void references_of_raw_block(struct reference_sink *sink, struct block block)
{
    struct heap *heap = sink->heap;
    const struct buffer_class *class = find_buffer_class(sink, heap_word(heap, block.start));
    if (class)
        take(sink, (struct reference){heap_word(heap, block.start + class->data), TO_A_BUFFER,
                                      .size = heap_word(heap, block.start + class->size)});
    remote_address end = block.start + block.size, at = block.start;
    for (int empty_pages = 0; at < end && empty_pages < MAX_EMPTY_PAGES;) {
        remote_address piece_end = MIN(at + PAGE_BYTES, end);
        uint64_t pointers = 0, others = 0;
        if (!heap_spend(heap, (piece_end - at) / WORD))
            return;
        for (; at < piece_end; at += WORD) {
            uint64_t word = heap_word(heap, at);
            bool is_pointer = word >= PAGE_BYTES && !(word >> 48) && word % WORD == 0 &&
                              blocks_find(&heap->blocks, word, &(struct block){0});
            pointers += is_pointer;
            others += word && !is_pointer;
            if (is_pointer)
                take(sink, (struct reference){word, .role = TO_ANYTHING});
        }
        empty_pages = pointers ? 0 : empty_pages + (others ? MAX_EMPTY_PAGES / 2 : 1);
    }
}
