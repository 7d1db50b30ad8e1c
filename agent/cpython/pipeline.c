#include "cpython/pipeline.h"

#include "common/map.h"
#include "cpython/held.h"

#define MAX_ROUNDS 96
#define MAX_STILL_ROUNDS 24 // longer than an interrupt holds a thread
#define MAX_QUESTIONS 24
#define MAX_STAGE_SIZE 1024

struct stage {
    remote_address address;
    struct code *code;
    struct raw_frame resuming, topmost; // as seen in each part; no code for not yet
};

struct pipeline {
    struct attempt *attempt;
    const struct raw_frame *loop, *callee; // the goal's, under and above it; the second may be null
    struct extent window;                  // the part of the chunk that is copied
    struct stage stages[MAX_STAGES];       // from the loop up
    size_t located;                        // how many of them have an address
    int questions;                         // left for held_learn_slot()

    // Which stage ran, counting from 1. The first round to tell speaks for all, as far as it can.
    size_t depth, least_depth;

    uint64_t last_hash;
    int still_rounds;
};

// The regions of a round's snapshot, with the stages between the last two. The thread state is
// first, since reading a frame stalls the target on its way from one stage to the next.
enum {
    ROUND_THREAD,
    ROUND_CHUNK,
    ROUND_STAGES,
};

// A lone generator may live for two rounds at most. The last round's second copy of the chunk then
// serves as this one's first.
static bool is_lean(const struct pipeline *pipeline)
{
    return pipeline->depth == 1;
}

static bool take_round(const struct pipeline *pipeline)
{
    struct walk *walk = pipeline->attempt->walk;
    struct snapshot *round = &walk->reader->aside;
    bool needs_thread = !pipeline->callee && !pipeline->depth;
    snapshot_begin(round, walk->snapshot->memory);
    snapshot_add(round, walk->state->address, needs_thread ? walk->layout->thread_size : 0);
    snapshot_add(round, pipeline->window.address, is_lean(pipeline) ? 0 : pipeline->window.size);
    for (size_t i = 0; i < pipeline->located; i++) {
        const struct stage *stage = &pipeline->stages[i];
        snapshot_add(round, stage->address,
                     stage->code ? MIN(stage->code->frame_size, MAX_STAGE_SIZE)
                                 : (size_t)walk->layout->frame_size);
    }
    snapshot_add(round, pipeline->window.address, pipeline->window.size);
    snapshot_take(round);
    return round->copied == round->regions.count;
}

static struct view round_view(const struct pipeline *pipeline, size_t region)
{
    return snapshot_view(&pipeline->attempt->walk->reader->aside, region);
}

static struct view round_frame(const struct pipeline *pipeline, size_t region,
                               const struct raw_frame *frame)
{
    return view_from(round_view(pipeline, region), frame->address - pipeline->window.address);
}

static bool find_again(const struct pipeline *pipeline, size_t region,
                       const struct raw_frame *frame, struct raw_frame *seen)
{
    return frame_decode(pipeline->attempt->walk->codes, frame->address,
                        round_frame(pipeline, region, frame), seen) &&
           seen->code == frame->code && !frame_is_at_exit(seen);
}

// The first stage by one of the round's copies of the chunk; 0 unless that has the loop's callers.
static remote_address find_first(const struct pipeline *pipeline, size_t region)
{
    const struct raw_frame *frames = pipeline->attempt->goal->items, *loop = pipeline->loop;
    struct raw_frame seen;
    for (size_t i = loop - frames + 1; i-- > 0 && frames[i].address >= pipeline->window.address;)
        if (!find_again(pipeline, region, &frames[i], &seen))
            return 0;
    return held_by(pipeline->attempt->walk->layout, loop->code,
                   round_frame(pipeline, region, loop));
}

// Takes in a stage's copy, and returns the address of the next; or 0.
static remote_address study_stage(struct pipeline *pipeline, size_t index)
{
    struct walk *walk = pipeline->attempt->walk;
    struct stage *stage = &pipeline->stages[index];
    struct view bytes = round_view(pipeline, ROUND_STAGES + index);
    struct raw_frame seen;
    if (!frame_decode(walk->codes, stage->address, bytes, &seen) || !seen.code ||
        seen.owner != OWNER_GENERATOR)
        return 0;
    for (size_t i = index; seen.code != stage->code && i < MAX_STAGES; i++)
        pipeline->stages[i].resuming.code = pipeline->stages[i].topmost.code = NULL;
    stage->code = seen.code;

    // Only a running generator has a caller.
    bool iterates = frame_instruction(&seen) == INSTRUCTION_ITERATE;
    if (seen.previous && iterates) {
        stage->resuming = seen;
        if (index + 1 == pipeline->located && index + 1 < pipeline->least_depth)
            held_learn_slot(walk, seen.code, bytes, &pipeline->questions);
    }
    if (seen.previous && (pipeline->callee ? frame_is_likely_caller(&seen, pipeline->callee)
                                           : !iterates || !seen.code->generator_slot))
        stage->topmost = seen;
    return held_by(walk->layout, seen.code, bytes);
}

// A stage's copy counts if the one under it holds it.
static void study_stages(struct pipeline *pipeline)
{
    size_t count = 1;
    for (remote_address next; (next = study_stage(pipeline, count - 1)) && count < MAX_STAGES;) {
        struct stage *stage = &pipeline->stages[count++];
        if (count > pipeline->located || stage->address != next) {
            stage->address = next;
            break;
        }
    }
    pipeline->located = count;
}

// The generator that the round found in the part of the sample's; or 0.
static remote_address find_topmost(const struct pipeline *pipeline)
{
    const struct attempt *attempt = pipeline->attempt;
    struct raw_frame seen;
    if (pipeline->callee)
        return find_again(pipeline, ROUND_CHUNK, pipeline->callee, &seen) &&
                       seen.previous != pipeline->loop->address
                   ? seen.previous
                   : 0;
    remote_address named =
        attempt_generator_above(attempt, round_view(pipeline, ROUND_THREAD), pipeline->loop);
    return raw_frames_include(&attempt->walk->reader->frames, named) ? 0 : named;
}

static void note_topmost(struct pipeline *pipeline, remote_address first, remote_address address)
{
    size_t index = address != first;
    while (index && index < pipeline->located && pipeline->stages[index].address != address)
        index++;
    // Above the first, the last one located may have been replaced since.
    if (address && index == pipeline->located)
        pipeline->least_depth = MAX(pipeline->least_depth, MAX(index, 2));
    else if (address && index + 1 >= pipeline->least_depth)
        pipeline->depth = index + 1;
}

static bool hand_over(const struct pipeline *pipeline)
{
    struct attempt *attempt = pipeline->attempt;
    for (size_t i = 0; i < pipeline->depth; i++) {
        const struct stage *stage = &pipeline->stages[pipeline->depth - 1 - i];
        if (!(attempt->stages[i] = i ? stage->resuming : stage->topmost).code)
            return false;
    }
    if (pipeline->callee)
        attempt->stages->address = pipeline->callee->previous;
    attempt->stage_count = pipeline->depth;
    attempt->under_stages = pipeline->loop - attempt->goal->items + 1;
    return true;
}

// The goal's last frame that has resumed a generator, if it did so by iterating.
static const struct raw_frame *find_loop(const raw_frames *goal)
{
    for (size_t i = goal->count; i-- > 0;) {
        const struct raw_frame *frame = &goal->items[i];
        if (frame_resumes_generators(frame) &&
            (i + 1 == goal->count || frame[1].previous != frame->address))
            return frame_instruction(frame) == INSTRUCTION_ITERATE ? frame : NULL;
    }
    return NULL;
}

// The last page's worth of the chunk that matters. False if the loop's frame is larger.
static bool choose_window(struct pipeline *pipeline)
{
    const struct attempt *attempt = pipeline->attempt;
    remote_address end = pipeline->loop->address + pipeline->loop->code->frame_size +
                         (pipeline->callee ? attempt->walk->layout->frame_size : 0);
    size_t size = MIN(end - attempt->before.address, PAGE_BYTES);
    pipeline->window = (struct extent){end - size, size};
    return pipeline->window.address <= pipeline->loop->address;
}

static bool locate_first(struct pipeline *pipeline)
{
    struct walk *walk = pipeline->attempt->walk;
    struct code *code = pipeline->loop->code;
    struct view bytes = chunk_frame(&pipeline->attempt->before, pipeline->loop);
    remote_address topmost = pipeline->callee ? pipeline->callee->previous : 0;
    if (!held_note(walk->layout, code, bytes, topmost) && !code->generator_slot)
        held_learn_slot(walk, code, bytes, &pipeline->questions);
    pipeline->stages->address = held_by(walk->layout, code, bytes);
    pipeline->located = 1;
    note_topmost(pipeline, pipeline->stages->address, topmost);
    return pipeline->stages->address;
}

// Stages that stand still have no more to tell.
static bool has_stalled(struct pipeline *pipeline)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < pipeline->located; i++) {
        struct view bytes = round_view(pipeline, ROUND_STAGES + i);
        hash = hash_bytes(hash, bytes.bytes, bytes.size);
    }
    pipeline->still_rounds = hash == pipeline->last_hash ? pipeline->still_rounds + 1 : 0;
    pipeline->last_hash = hash;
    return pipeline->still_rounds == MAX_STILL_ROUNDS;
}

static bool follow(struct pipeline *pipeline)
{
    remote_address latest = pipeline->stages->address;
    for (int round = 0; round < MAX_ROUNDS && pipeline->questions && take_round(pipeline);
         round++) {
        remote_address first = is_lean(pipeline) ? latest : find_first(pipeline, ROUND_CHUNK);
        latest = find_first(pipeline, ROUND_STAGES + pipeline->located);
        if (first && first == latest && first == pipeline->stages->address) {
            if (has_stalled(pipeline))
                return false;
            study_stages(pipeline);
        }
        if (first && !pipeline->depth)
            note_topmost(pipeline, first, find_topmost(pipeline));
        if (pipeline->depth && hand_over(pipeline))
            return true;
        if (latest)
            pipeline->stages->address = latest;
    }
    return false;
}

bool pipeline_is_long(const raw_frames *goal)
{
    const struct raw_frame *loop = find_loop(goal);
    return loop && loop->code->drives_pipeline;
}

bool pipeline_read(struct attempt *attempt)
{
    const struct raw_frame *loop = find_loop(attempt->goal);
    if (!loop)
        return false;
    struct pipeline pipeline = {attempt, loop,
                                .callee = loop == array_last(attempt->goal) ? NULL : loop + 1,
                                .questions = MAX_QUESTIONS};
    // The generators under the loop are linked first, so as not to be taken for ones above it.
    if (!choose_window(&pipeline) || (!pipeline.callee && !attempt_link_goal(attempt)) ||
        !locate_first(&pipeline) || !follow(&pipeline))
        return false;
    loop->code->drives_pipeline |= pipeline.depth > 1;
    return true;
}
