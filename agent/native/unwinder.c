#include "native/unwinder.h"

#include "common/arena.h"
#include "common/file.h"
#include "common/map.h"
#include "common/text.h"

#include <inttypes.h>

#define MAX_NATIVE_FRAMES 1024
#define MAX_SITES 8192
#define EVALUATOR "_PyEval_EvalFrameDefault"
#define MAX_COLD_PART_SIZE (64 * KIB)
#define JUMPS_OF_A_COLD_PART 8

struct unwinder {
    struct libraries libraries;
    struct symbols *symbols;
    remote_address runtime;
    struct map sites, functions; // by address, and by start
    struct arena arena;          // holds both
    struct buffer name;
};

struct unwinder *unwinder_create(pid_t pid, struct memory *memory, remote_address runtime,
                                 struct symbols *symbols)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    libraries_init(&unwinder->libraries, pid, memory);
    unwinder->symbols = symbols;
    unwinder->runtime = runtime;
    return unwinder;
}

static void forget(struct unwinder *unwinder)
{
    map_fini(&unwinder->sites);
    map_fini(&unwinder->functions);
    arena_fini(&unwinder->arena);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    forget(unwinder);
    libraries_fini(&unwinder->libraries);
    buffer_fini(&unwinder->name);
    free(unwinder);
}

// Compilers move a function's rare paths elsewhere, and a stripped file has no name for those. They
// show themselves by jumping back.
static bool is_part_of_evaluator(struct unwinder *unwinder, const struct library *library,
                                 const struct rule *rule)
{
    struct rule loop = rule_find(unwinder->libraries.memory, library->image.unwind_index,
                                 elf_image_find(&library->image, EVALUATOR));
    size_t size = MIN(rule->function_end - rule->function_start, MAX_COLD_PART_SIZE);
    uint8_t *code = allocate(size + 1, 1);
    bool is_part = memory_read(unwinder->libraries.memory, rule->function_start, size, code) &&
                   code_count_jumps((struct view){code, size}, rule->function_start,
                                    loop.function_start, loop.function_end) >= JUMPS_OF_A_COLD_PART;
    free(code);
    return is_part;
}

// A program that embeds Python has functions of its own beside the interpreter's.
static enum function_kind classify(struct unwinder *unwinder, const struct library *library,
                                   const struct rule *rule, const char *symbol)
{
    const char *file = path_basename(library->path);
    if (!unwinder->runtime || unwinder->runtime < library->header ||
        unwinder->runtime >= library->image.data + library->image.data_size)
        return text_starts_with(file, "libc.so") || text_starts_with(file, "libc-") ||
                       text_starts_with(file, "libpthread") || text_starts_with(file, "ld-")
                   ? FUNCTION_OF_LIBC
                   : FUNCTION_PLAIN;
    if (symbol ? text_equal(symbol, EVALUATOR) : is_part_of_evaluator(unwinder, library, rule))
        return FUNCTION_EVALUATOR;
    return !symbol || strstr(symbol, "Py") || strstr(file, "python") ? FUNCTION_MACHINERY
                                                                     : FUNCTION_PLAIN;
}

static struct function *describe(struct unwinder *unwinder, const struct library *library,
                                 const struct rule *rule, remote_address address)
{
    struct buffer *name = &unwinder->name;
    remote_address start = rule->function_start ? rule->function_start : address;
    bool is_named =
        symbols_find(unwinder->symbols, unwinder->libraries.pid, library, address, start, name);
    struct function *function = ARENA_NEW(&unwinder->arena, struct function, 1);
    function->kind = classify(unwinder, library, rule, is_named ? buffer_text(name) : NULL);
    function->library =
        arena_text(&unwinder->arena, *library->path ? library->path : "[anonymous]");
    text_make_printable(function->library);
    if (!is_named) {
        buffer_truncate(name, 0);
        if (library->identity)
            buffer_format(name, "%s+0x%" PRIx64, path_basename(function->library),
                          start - library->image.bias);
        else
            buffer_append_text(name, "[generated code]");
    }
    function->name = arena_text(&unwinder->arena, buffer_text(name));
    return function;
}

static struct site *find_site(struct unwinder *unwinder, remote_address address)
{
    struct site *site = map_get_pointer(&unwinder->sites, address);
    const struct library *library = site ? NULL : libraries_find(&unwinder->libraries, address);
    if (!library)
        return site;
    site = ARENA_NEW(&unwinder->arena, struct site, 1);
    site->rule = rule_find(unwinder->libraries.memory, library->image.unwind_index, address);
    map_put_pointer(&unwinder->sites, address, site);

    remote_address start = site->rule.function_start;
    if (!(site->function = start ? map_get_pointer(&unwinder->functions, start) : NULL))
        site->function = describe(unwinder, library, &site->rule, address);
    map_put_pointer(&unwinder->functions, start, site->function);
    return site;
}

// False if it met an address that is in no library.
static bool walk(struct unwinder *unwinder, const struct capture *capture,
                 struct native_stack *stack)
{
    struct cursor cursor;
    cursor_init(&cursor, capture, &unwinder->libraries);
    enum step_outcome outcome = STEP_CALLER;
    stack->is_whole = false;
    for (stack->frames.count = 0;
         outcome == STEP_CALLER && stack->frames.count < MAX_NATIVE_FRAMES;) {
        struct site *site =
            find_site(unwinder, cursor.registers[REGISTER_PC] - cursor.is_after_call);
        if (!site)
            return false;
        struct native_frame frame = {site, .sp = cursor.registers[REGISTER_SP]};
        for (size_t i = 0; site->function->kind >= FUNCTION_MACHINERY && i < PRESERVED_COUNT; i++)
            frame.preserved[i] = cursor.registers[preserved_registers[i]];
        array_push(&stack->frames, frame);
        outcome = cursor_step(&cursor, &site->rule);
    }
    stack->is_whole = outcome == STEP_ROOT;
    return true;
}

void unwinder_unwind(struct unwinder *unwinder, const struct capture *capture, int64_t now_ns,
                     struct native_stack *stack)
{
    struct libraries *libraries = &unwinder->libraries;
    if (libraries_refresh(libraries, now_ns, false) || unwinder->sites.count > MAX_SITES)
        forget(unwinder);
    if (walk(unwinder, capture, stack))
        return;
    if (libraries_refresh(libraries, now_ns, true))
        forget(unwinder);
    walk(unwinder, capture, stack);
}
