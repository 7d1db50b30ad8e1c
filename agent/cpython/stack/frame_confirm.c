// A copy of a caller counts only if one of its callee, just before, shows that running. Then there
// are two proofs that the call had not ended in between. The copy itself may hold one, since a
// function stays on its caller's value stack until it returns. Or a further copy of the callee may
// show it still running, which takes a call of over a microsecond, and which the next call can
// fake.
#include "cpython/stack/frame_confirm.h"

#include "cpython/stack/heap_chain.h"

#define REREADS_PER_FRAME 65
#define REREADS_PER_CALL 8
#define REREADS_OF_THE_UNLIKELY 16
#define REREADS_AFTER_WEAK_PROOF 24
#define MAX_REREAD_SIZE 1024
#define MAX_VALUES_ASKED 8

struct watch {
    struct walk *walk;
    remote_address address;
    const struct raw_frame *callee; // null for the leaf
    size_t size;                    // of a copy: with the value stack, once we know where that ends
    size_t rereads, limit;
    size_t region; // of the present copy
    int values_asked;
    int enclosed; // copies in a row with the callee running on both sides
    bool has_waited;
};

// A system call costs as much as three copies, and a run of them scans a tight loop from end to
// end.
static void take_rereads(const struct watch *watch, size_t count)
{
    struct walk *walk = watch->walk;
    const struct raw_frame *callee = watch->callee;
    snapshot_begin(walk->snapshot, walk->codes->python->memory);
    for (size_t i = 0; i <= 2 * count; i++) {
        if (i % 2)
            snapshot_add(walk->snapshot, watch->address, watch->size);
        else
            snapshot_add(walk->snapshot, callee ? callee->address : watch->address,
                         callee ? walk->layout->frame_size : 0);
    }
    snapshot_take(walk->snapshot);
}

// False when there are to be no more.
static bool next_reread(struct watch *watch)
{
    if (watch->rereads >= watch->limit || watch->walk->rereads++ >= MAX_REREADS)
        return false;
    size_t place = watch->rereads ? (watch->rereads - 1) % REREADS_PER_CALL : 0;
    if (!place)
        take_rereads(watch, watch->rereads ? REREADS_PER_CALL : 1);
    watch->region = 2 * place + 1;
    watch->rereads++;
    return true;
}

static bool decode(struct walk *walk, size_t region, struct raw_frame *frame)
{
    return frame_decode(walk->codes, walk->snapshot->regions.items[region].address,
                        snapshot_view(walk->snapshot, region), frame);
}

// A recursive function's frame object may be at another depth in its next call.
static bool is_shuffled(const struct raw_frame *frame)
{
    return frame && frame->code->only_frame == MANY && !frame->generator;
}

// Notes whether the awaited frame runs. False if it is no use waiting for that.
static bool note_sighting(struct watch *watch, const struct raw_frame *awaited, bool is_running)
{
    bool is_lost = !is_running && is_shuffled(awaited);
    watch->walk->is_looping |= is_lost || (watch->has_waited && is_running);
    watch->has_waited |= !is_running;
    return !is_lost;
}

// The sample's own copy of the leaf came too late, so it may name a later call's caller. The next
// call, whoever makes it, evens that out: in a loop, each call gains as much as it loses.
bool frame_confirm_leaf(struct walk *walk, remote_address address, struct raw_frame *leaf)
{
    const struct raw_frame *sample = walk->reader->sample.count ? walk->reader->sample.items : NULL;
    struct watch watch = {walk, address, .size = walk->layout->frame_size,
                          .limit = REREADS_PER_FRAME};
    while (next_reread(&watch)) {
        bool is_running = decode(walk, watch.region, leaf) && leaf->is_executing &&
                          (!sample || leaf->code == sample->code) &&
                          !chain_is_false_root(walk, leaf);
        if (!note_sighting(&watch, sample, is_running) || is_running)
            return is_running;
    }
    return false;
}

static bool shows_callee(const struct watch *watch, size_t region)
{
    struct raw_frame seen;
    return decode(watch->walk, region, &seen) && seen.is_executing &&
           seen.code == watch->callee->code && seen.previous == watch->callee->previous;
}

// The value stack in the present copy. Empty if that ends too early; then the next ones are longer.
static struct view find_values(struct watch *watch, const struct code *code)
{
    struct view bytes = snapshot_view(watch->walk->snapshot, watch->region);
    size_t start = view_word(bytes, watch->walk->layout->frame_stack_base) - watch->address,
           size = code->value_count * sizeof(remote_address);
    if (start > MAX_REREAD_SIZE || size > MAX_REREAD_SIZE - start)
        return (struct view){0};
    watch->size = MAX(watch->size, start + size);
    return start + size <= bytes.size ? (struct view){bytes.bytes + start, size} : (struct view){0};
}

// Code does not name its function, so the values are asked for their code.
static void learn_function(struct watch *watch, struct view values)
{
    const struct python *python = watch->walk->codes->python;
    struct code *code = watch->callee->code;
    for (int64_t at = 0; (size_t)at < values.size; at += sizeof(remote_address)) {
        if (frame_values_include(&python->layout, values, code->function) ||
            watch->values_asked++ >= MAX_VALUES_ASKED)
            return;
        if (python_field(python, view_word(values, at), python->layout.function_code) ==
            code->address)
            code->function = view_word(values, at);
    }
}

static bool holds_callee(struct watch *watch, const struct raw_frame *caller, struct view values)
{
    const struct layout *layout = watch->walk->layout;
    const struct raw_frame *callee = watch->callee;
    struct raw_frame later;
    // A `for` holds its generator also while its body runs, and a new one may take its address.
    if (callee->generator)
        return (frame_instruction(caller) == INSTRUCTION_ITERATE || !caller->code->has_iteration) &&
               frame_values_include(layout, values, callee->generator) &&
               decode(watch->walk, watch->region + 1, &later) && later.code == callee->code &&
               later.generator == callee->generator;
    learn_function(watch, values);
    return frame_values_include(layout, values, callee->code->function);
}

static bool is_where_sampled(const struct walk *walk, const struct raw_frame *frame)
{
    const raw_frames *sample = &walk->reader->sample;
    size_t at = walk->reader->frames.count;
    return at < sample->count && sample->items[at].address == frame->address &&
           sample->items[at].unit == frame->unit;
}

enum proof {
    NO_PROOF,
    WEAK_PROOF, // may be all that comes: what C calls, such as __init__, is on no value stack
    FIRM_PROOF,
};

static enum proof weigh(struct watch *watch, bool is_called, struct raw_frame *seen)
{
    const struct raw_frame *callee = watch->callee;
    bool is_running = decode(watch->walk, watch->region, seen) && seen->is_executing;
    bool is_enclosed = is_running && is_called && shows_callee(watch, watch->region + 1);
    watch->enclosed = is_enclosed ? watch->enclosed + 1 : 0;
    if (watch->enclosed == REREADS_OF_THE_UNLIKELY)
        return FIRM_PROOF;
    if (!is_running)
        return NO_PROOF;
    struct view values = find_values(watch, seen->code);
    // A generator yields so often that even a second copy may pass for the root.
    if (!frame_is_likely_caller(seen, callee) || (seen->generator && !seen->previous) ||
        chain_is_false_root(watch->walk, seen))
        return NO_PROOF;
    if (is_enclosed && watch->rereads == 1 && is_where_sampled(watch->walk, seen))
        return FIRM_PROOF;
    // A recursion's objects take turns at this call, which leaves too few chances to ask for more.
    if ((is_called || (is_shuffled(seen) && !callee->generator)) &&
        holds_callee(watch, seen, values))
        return FIRM_PROOF;
    return is_enclosed ? WEAK_PROOF : NO_PROOF;
}

bool frame_confirm_caller(struct walk *walk, const struct raw_frame *callee,
                          struct raw_frame *caller)
{
    if (walk->is_recursive && is_shuffled(callee))
        return false;
    struct watch watch = {walk, callee->previous, callee, walk->layout->frame_size,
                          .limit = REREADS_PER_FRAME};
    enum proof best = NO_PROOF;
    while (best != FIRM_PROOF && next_reread(&watch)) {
        bool is_called = shows_callee(&watch, watch.region - 1);
        if (!note_sighting(&watch, callee, is_called))
            break;
        struct raw_frame seen;
        enum proof proof = weigh(&watch, is_called, &seen);
        if (proof > best) {
            best = proof;
            *caller = seen;
            watch.limit = watch.rereads + REREADS_AFTER_WEAK_PROOF;
        }
    }
    return best != NO_PROOF;
}
