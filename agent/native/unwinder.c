#include "native/unwinder.h"

#include "common/arena.h"
#include "common/file.h"
#include "common/map.h"
#include "common/text.h"

#include <inttypes.h>

#define MAX_SITES 8192
#define EVALUATOR "_PyEval_EvalFrameDefault"
#define PROGRAM_START_SIZE 64
#define MAX_COLD_PART_SIZE (64 * KIB)
#define JUMPS_OF_A_COLD_PART 8

// Of a function. Zeroed if it has no rules.
struct extent {
    remote_address start, end;
};

struct unwinder {
    struct helper *helper;
    uint64_t space;
    struct libraries libraries;
    struct symbols *symbols;
    remote_address runtime;
    struct map sites, functions; // by address, and by start
    struct arena arena;          // holds both
    struct buffer name;
    struct function unknown_function;
    struct site unknown_site;
};

struct unwinder *unwinder_create(pid_t pid, struct memory *memory, remote_address runtime,
                                 struct symbols *symbols, struct helper *helper)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    libraries_init(&unwinder->libraries, pid, memory);
    unwinder->symbols = symbols;
    unwinder->runtime = runtime;
    unwinder->helper = helper;
    unwinder->space = helper_new_space(helper);
    unwinder->unknown_function = (struct function){"[unknown caller]", .library = "[unknown]"};
    unwinder->unknown_site.function = &unwinder->unknown_function;
    return unwinder;
}

static void forget(struct unwinder *unwinder)
{
    map_fini(&unwinder->sites);
    map_fini(&unwinder->functions);
    arena_fini(&unwinder->arena);
}

// Another library may be where one has gone.
static void start_afresh(struct unwinder *unwinder)
{
    forget(unwinder);
    unwinder->space = helper_new_space(unwinder->helper);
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
                                 struct extent extent)
{
    struct elf_symbol loop = elf_image_find_symbol(&library->image, EVALUATOR);
    size_t size = MIN(extent.end - extent.start, MAX_COLD_PART_SIZE);
    uint8_t *code = allocate(size + 1, 1);
    bool is_part = memory_read(unwinder->libraries.memory, extent.start, size, code) &&
                   code_count_jumps((struct view){code, size}, extent.start, loop.address,
                                    loop.address + loop.size) >= JUMPS_OF_A_COLD_PART;
    free(code);
    return is_part;
}

// A program that embeds Python has functions of its own beside the interpreter's.
static enum function_kind classify(struct unwinder *unwinder, const struct library *library,
                                   struct extent extent, const char *symbol)
{
    const char *file = path_basename(library->path);
    if (!unwinder->runtime || unwinder->runtime < library->header ||
        unwinder->runtime >= library->image.data + library->image.data_size)
        return text_starts_with(file, "libc.so") || text_starts_with(file, "libc-") ||
                       text_starts_with(file, "libpthread") || text_starts_with(file, "ld-")
                   ? FUNCTION_OF_LIBC
                   : FUNCTION_PLAIN;
    if (symbol ? text_equal(symbol, EVALUATOR) : is_part_of_evaluator(unwinder, library, extent))
        return FUNCTION_EVALUATOR;
    return !symbol || strstr(symbol, "Py") || strstr(file, "python") ? FUNCTION_MACHINERY
                                                                     : FUNCTION_PLAIN;
}

static struct function *describe(struct unwinder *unwinder, const struct library *library,
                                 struct extent extent, remote_address address)
{
    struct buffer *name = &unwinder->name;
    remote_address start = extent.start ? extent.start : address;
    bool is_named =
        symbols_find(unwinder->symbols, unwinder->libraries.pid, library, address, start, name);
    struct function *function = ARENA_NEW(&unwinder->arena, struct function, 1);
    function->kind = classify(unwinder, library, extent, is_named ? buffer_text(name) : NULL);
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

// Null if it is in no library.
static struct site *find_site(struct unwinder *unwinder, const struct walked_frame *frame)
{
    if (frame->address == UNKNOWN_CALLER)
        return &unwinder->unknown_site;
    struct site *site = map_get_pointer(&unwinder->sites, frame->address);
    const struct library *library =
        site ? NULL : libraries_find(&unwinder->libraries, frame->address);
    if (!library)
        return site;
    site = ARENA_NEW(&unwinder->arena, struct site, 1);
    site->is_program_start =
        !frame->function_start && frame->address - library->image.entry < PROGRAM_START_SIZE;
    map_put_pointer(&unwinder->sites, frame->address, site);

    struct extent extent = {frame->function_start, frame->function_end};
    if (extent.start < library->start || extent.start > frame->address)
        extent = (struct extent){0};
    if (!(site->function =
              extent.start ? map_get_pointer(&unwinder->functions, extent.start) : NULL))
        site->function = describe(unwinder, library, extent, frame->address);
    map_put_pointer(&unwinder->functions, extent.start, site->function);
    return site;
}

static void add_frame(struct native_stack *stack, struct site *site, remote_address sp,
                      const uint64_t preserved[PRESERVED_COUNT])
{
    array_push(&stack->frames, (struct native_frame){site, .sp = sp});
    memcpy(array_last(&stack->frames)->preserved, preserved, PRESERVED_COUNT * sizeof *preserved);
}

enum walk_outcome {
    WALK_DONE,
    WALK_STRAYED, // to an address that is in no library
    WALK_FAILED,
};

static enum walk_outcome walk_by_helper(struct unwinder *unwinder, int64_t now_ns,
                                        struct native_stack *stack)
{
    const struct walk *walk =
        helper_walk(unwinder->helper, unwinder->space, &unwinder->libraries, now_ns);
    stack->frames.count = 0;
    if (!walk)
        return WALK_FAILED;
    for (const struct walked_frame *frame = walk->frames; frame < walk->frames + walk->count;
         frame++) {
        struct site *site = find_site(unwinder, frame);
        if (!site)
            return WALK_STRAYED;
        site->shortcut = frame->shortcut;
        add_frame(stack, site, frame->sp, frame->preserved);
    }
    stack->is_whole = walk->is_whole;
    return WALK_DONE;
}

static enum walk_outcome walk(struct unwinder *unwinder, int64_t now_ns, struct native_stack *stack)
{
    const struct capture *capture = unwinder->helper->capture;
    struct frame_state state = frame_state_of_leaf(capture);
    enum shortcut_outcome outcome = SHORTCUT_REACHED_CALLER;
    stack->is_whole = false;
    for (stack->frames.count = 0;
         outcome == SHORTCUT_REACHED_CALLER && stack->frames.count < MAX_NATIVE_FRAMES;) {
        struct site *site = map_get_pointer(&unwinder->sites, state.address);
        if (!site)
            return libraries_find(&unwinder->libraries, state.address)
                       ? walk_by_helper(unwinder, now_ns, stack)
                       : WALK_STRAYED;
        add_frame(stack, site, state.sp, state.preserved);
        outcome = shortcut_follow(&site->shortcut, capture, &state);
    }
    stack->is_whole = outcome == SHORTCUT_REACHED_ROOT;
    return outcome == SHORTCUT_NEEDS_HELPER ? walk_by_helper(unwinder, now_ns, stack) : WALK_DONE;
}

bool unwinder_unwind(struct unwinder *unwinder, int64_t now_ns, struct native_stack *stack)
{
    struct libraries *libraries = &unwinder->libraries;
    if (libraries_refresh(libraries, now_ns, false))
        start_afresh(unwinder);
    else if (unwinder->sites.count > MAX_SITES)
        forget(unwinder);
    enum walk_outcome outcome = walk(unwinder, now_ns, stack);
    if (outcome == WALK_STRAYED) {
        int64_t listed_ns = libraries->listed_ns;
        if (libraries_refresh(libraries, now_ns, true))
            start_afresh(unwinder);
        if (libraries->listed_ns != listed_ns)
            outcome = walk(unwinder, now_ns, stack);
    }
    // With musl, or the old glibc that conda links against on arm64, _start has no rule to say so.
    stack->is_whole |=
        stack->frames.count > 1 && array_last(&stack->frames)->site->is_program_start;
    return outcome != WALK_FAILED;
}
