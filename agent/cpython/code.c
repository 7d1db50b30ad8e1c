#include "cpython/code.h"

#include "common/clock.h"
#include "common/text.h"
#include "cpython/lines.h"
#include "cpython/object.h"

#define MAX_CODE_UNITS (1 << 20)
#define MAX_LINE_TABLE_SIZE (8 * MIB)
#define MAX_BYTECODE_COPIES 8192
#define CACHE_SIZE MIB              // trimmed between ticks...
#define CACHE_SIZE_LIMIT (32 * MIB) // ...and never more than this within one

// Code that has lived long will probably live on: it is trusted for this share of its age.
#define TRUST_DIVISOR 16
#define MAX_TRUST_NS SECOND
#define LIBRARY_TRUST_NS (30 * SECOND)
#define PROBATION_NS (10 * SECOND) // at an address where other code has died

void code_cache_init(struct code_cache *cache, const struct python *python)
{
    *cache = (struct code_cache){.python = python};
}

static size_t size_of(const struct code *code)
{
    return sizeof *code + strlen(code->name) + strlen(code->file) + (size_t)code->unit_count * 5;
}

static void drop_unused_since(struct code_cache *cache, int64_t time_ns)
{
    for (size_t i = cache->all.count; i-- > 0;) {
        struct code *code = cache->all.items[i];
        bool is_current = map_get_pointer(&cache->by_address, code->address) == code;
        if (is_current && code->used_ns >= time_ns)
            continue;
        if (is_current)
            map_remove(&cache->by_address, code->address);
        array_remove(&cache->all, i);
        cache->size -= size_of(code);
        array_fini(&code->bytecode_copies);
        free(code->name);
        free(code->file);
        free(code->lines);
        free(code->kinds);
        free(code);
    }
}

void code_cache_fini(struct code_cache *cache)
{
    drop_unused_since(cache, INT64_MAX);
    array_fini(&cache->all);
    map_fini(&cache->by_address);
    map_fini(&cache->calls);
    buffer_fini(&cache->name);
    buffer_fini(&cache->file);
    buffer_fini(&cache->table);
    buffer_fini(&cache->bytecode);
}

void code_cache_advance(struct code_cache *cache, int64_t now_ns)
{
    // What the last tick used stays, however large: the next will need it too.
    if (cache->size > CACHE_SIZE)
        for (int64_t idle_ns = MINUTE; idle_ns > MILLISECOND && cache->size > CACHE_SIZE / 2;
             idle_ns /= 8)
            drop_unused_since(cache, cache->now_ns - idle_ns);
    cache->now_ns = now_ns;
}

// Leaves the name, file and line table in the cache's buffers. 0 if they cannot be read.
static uint64_t read_content(struct code_cache *cache, struct view header)
{
    const struct python *python = cache->python;
    const struct layout *layout = &python->layout;
    buffer_truncate(&cache->name, 0);
    buffer_truncate(&cache->file, 0);
    if (!object_read_text(python, view_word(header, layout->code_name), &cache->name) ||
        !object_read_text(python, view_word(header, layout->code_file), &cache->file) ||
        !object_read_bytes(python, view_word(header, layout->code_line_table), MAX_LINE_TABLE_SIZE,
                           &cache->table))
        return 0;
    uint64_t hash =
        hash_mix(view_int(header, layout->code_first_line), view_int(header, layout->code_locals));
    hash = hash_mix(hash, view_int(header, layout->code_value_stack));
    hash = hash_bytes(hash, cache->name.bytes, cache->name.size);
    hash = hash_bytes(hash, cache->file.bytes, cache->file.size);
    return hash_bytes(hash, cache->table.bytes, cache->table.size) | 1;
}

static bool read_bytecode(struct code_cache *cache, remote_address address, struct view header)
{
    const struct python *python = cache->python;
    const struct layout *layout = &python->layout;
    if (layout->code_bytecode != ABSENT)
        return object_read_bytes(python, view_word(header, layout->code_bytecode),
                                 (size_t)MAX_CODE_UNITS * 2, &cache->bytecode);
    uint64_t units = view_word(header, layout->object_length);
    buffer_truncate(&cache->bytecode, 0);
    return units <= MAX_CODE_UNITS &&
           memory_read(python->memory, address + layout->code_instructions, units * 2,
                       buffer_extend(&cache->bytecode, units * 2));
}

// The call that consumes a generator expression follows its definition, on no later line.
static void classify(const struct layout *layout, const uint8_t *bytecode, struct code *code)
{
    uint32_t definition_line = 0;
    memset(code->kinds, INSTRUCTION_CALL, code->unit_count);
    for (size_t unit = 0, length; unit < code->unit_count; unit += length) {
        uint8_t opcode = bytecode[unit * 2], kind = layout->instruction_kinds[opcode];
        if (kind == INSTRUCTION_OPAQUE)
            return;
        code->has_iteration |= kind == INSTRUCTION_ITERATE;
        if (kind == INSTRUCTION_DEFINE) {
            definition_line = code->lines[unit];
            kind = INSTRUCTION_PLAIN;
        } else if (kind == INSTRUCTION_CALL && code->lines[unit] <= definition_line) {
            kind |= RESUMES_GENERATORS;
        }
        length = 1 + (size_t)(layout->instruction_caches[opcode] - '0');
        memset(code->kinds + unit, kind, MIN(length, code->unit_count - unit));
    }
}

static uint32_t find_only_line(const struct code *code)
{
    uint32_t only = 0;
    for (size_t unit = 0; unit < code->unit_count; unit++) {
        if (only && code->lines[unit] && code->lines[unit] != only)
            return 0;
        only = MAX(only, code->lines[unit]);
    }
    return only;
}

static struct code *load(struct code_cache *cache, remote_address address, struct view header)
{
    const struct layout *layout = &cache->python->layout;
    uint32_t locals = view_int(header, layout->code_locals);
    uint32_t values = view_int(header, layout->code_value_stack);
    if (cache->size > CACHE_SIZE_LIMIT || locals > MAX_FRAME_SLOTS || values > MAX_FRAME_SLOTS ||
        !object_type_is_named(cache->python, address, "code") ||
        !read_bytecode(cache, address, header) || cache->bytecode.size < 2)
        return NULL;

    size_t units = cache->bytecode.size / 2;
    struct code *code = NEW(struct code);
    *code = (struct code){
        .address = address,
        .name = text_duplicate(buffer_text(&cache->name)),
        .file = text_duplicate(buffer_text(&cache->file)),
        .is_coroutine = view_int(header, layout->code_flags) & layout->coroutine_flag,
        .is_function = view_int(header, layout->code_flags) & layout->function_flag,
        .first_line = view_int(header, layout->code_first_line),
        .unit_count = units,
        .first_traceable = view_int(header, layout->code_first_traceable),
        .lines = allocate(units, sizeof *code->lines),
        .kinds = allocate(units, 1),
        .local_count = locals,
        .value_count = values,
        .frame_size = layout->frame_size + (size_t)(locals + values) * sizeof(remote_address),
        .loaded_ns = cache->now_ns,
    };
    lines_expand(layout->line_format, (struct view){cache->table.bytes, cache->table.size},
                 view_int(header, layout->code_first_line), code->lines, units);
    code->is_importable = code->is_function && strstr(code->file, "/lib/python3.") &&
                          !strchr(code->name, '<') &&
                          !(view_int(header, layout->code_flags) & layout->nested_flag);
    code->only_line = find_only_line(code);
    classify(layout, cache->bytecode.bytes, code);
    array_push(&cache->all, code);
    cache->size += size_of(code);
    return code;
}

// Whether the object outlived our reading of its parts. Freeing it puts a link, or nothing, in the
// place of its reference count.
static bool is_still_alive(struct code_cache *cache, remote_address address, uint32_t version,
                           uint64_t fingerprint)
{
    const struct layout *layout = &cache->python->layout;
    uint8_t copy[MAX_CODE_SIZE];
    struct view header = {copy, layout->code_size};
    if (!memory_read(cache->python->memory, address, header.size, copy))
        return false;
    uint64_t count = view_word(header, 0);
    return (layout->is_free_threaded || (count && !(count >> 32 & 0xffff))) &&
           (version && !layout->is_free_threaded
                ? (uint32_t)view_int(header, layout->code_version) == version
                : read_content(cache, header) == fingerprint);
}

static struct code *check(struct code_cache *cache, remote_address address, struct code *known)
{
    const struct layout *layout = &cache->python->layout;
    uint8_t copy[MAX_CODE_SIZE];
    struct view header = {copy, layout->code_size};
    if (!memory_read(cache->python->memory, address, header.size, copy))
        return NULL;
    uint32_t version = view_int(header, layout->code_version);
    if (known && version && version == known->version)
        return known;

    uint64_t fingerprint = read_content(cache, header);
    struct code *code = known;
    if (!known || fingerprint != known->fingerprint) {
        if (!fingerprint || !is_still_alive(cache, address, version, fingerprint) ||
            !(code = load(cache, address, header)))
            return NULL;
        code->fingerprint = fingerprint;
        code->has_reused_address = known != NULL;
        map_put_pointer(&cache->by_address, address, code);
    }
    code->version = version;
    code->instructions = layout->code_bytecode == ABSENT
                             ? address + layout->code_instructions
                             : view_word(header, layout->code_bytecode) + layout->bytes_data;
    code->bytecode_copies.count = 0;
    return code;
}

bool code_cache_has(const struct code_cache *cache, remote_address address)
{
    return map_get(&cache->by_address, address);
}

// A library's function that can be imported by name lasts as long as its module. Others may be sent
// by value, and made anew for each task.
static int64_t trust_ns(const struct code_cache *cache, const struct code *code)
{
    if (code->is_importable && !code->has_reused_address)
        return LIBRARY_TRUST_NS;
    int64_t age_ns =
        cache->now_ns - code->loaded_ns - (code->has_reused_address ? PROBATION_NS : 0);
    return CLAMP(age_ns / TRUST_DIVISOR, 0, MAX_TRUST_NS);
}

struct code *code_cache_lookup(struct code_cache *cache, remote_address address)
{
    struct code *code = map_get_pointer(&cache->by_address, address);
    if (!code || cache->now_ns > code->trusted_until_ns) {
        if (address < PAGE_BYTES || address % sizeof address ||
            !(code = check(cache, address, code))) {
            map_remove(&cache->by_address, address);
            return NULL;
        }
        code->trusted_until_ns = cache->now_ns + trust_ns(cache, code);
    }
    code->used_ns = cache->now_ns;
    return code;
}

void code_cache_set_file(struct code_cache *cache, struct code *code, const char *file)
{
    cache->size += strlen(file) - strlen(code->file);
    text_replace(&code->file, file);
    code->ids.generation = 0;
}

remote_address code_instructions(const struct python *python, struct code *code, uint32_t copy)
{
    const struct layout *layout = &python->layout;
    if (copy == 0 || copy > MAX_BYTECODE_COPIES)
        return code->instructions;
    array_extend_to(&code->bytecode_copies, copy);
    remote_address *start = &code->bytecode_copies.items[copy];
    if (!*start)
        *start =
            python_field(python, python_field(python, code->address, layout->code_bytecode_copies),
                         layout->bytecode_copies_entries + (int32_t)(copy * sizeof *start));
    return *start;
}

void code_find_line(const struct code *code, remote_address instructions, int32_t unit,
                    remote_address *start, remote_address *end)
{
    if (unit < 0)
        return;
    size_t first = unit, last = unit;
    while (first && code->lines[first - 1] == code->lines[unit])
        first--;
    while (last < code->unit_count && code->lines[last] == code->lines[unit])
        last++;
    *start = instructions + 2 * first;
    *end = instructions + 2 * last;
}

const char *code_bare_name(const struct code *code)
{
    const char *dot = strrchr(code->name, '.');
    return dot ? dot + 1 : code->name;
}
