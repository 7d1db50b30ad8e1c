#include "sampling/loop_tail.h"

static struct loop_position position_of(const raw_frames *frames)
{
    struct loop_position position = {0};
    for (size_t i = frames->count; position.depth < MAX_LOOP_DEPTH && i-- > 0;) {
        const struct raw_frame *frame = &frames->items[i];
        if (frame->code && frame->code->kind.is_own) {
            position.frames[position.depth].code = frame->code->fingerprint;
            position.frames[position.depth++].unit = frame->unit;
        }
    }
    return position;
}

// The sign of a - b; 0 also if they are in different functions.
static int compare(const struct loop_position *a, const struct loop_position *b)
{
    for (size_t i = 0; i < MIN(a->depth, b->depth) && a->frames[i].code == b->frames[i].code; i++)
        if (a->frames[i].unit != b->frames[i].unit)
            return COMPARE(a->frames[i].unit, b->frames[i].unit);
    return 0;
}

int64_t loop_tail_look(struct loop_tail *tail, const raw_frames *frames, enum phase phase,
                       int64_t now_ns)
{
    struct loop_position position = position_of(frames);
    // A second loop, later in the function, moves the anchor.
    bool is_anchor = phase == PHASE_BACKWARD || (phase == PHASE_FORWARD && !tail->anchor.depth);
    int order = compare(&position, &tail->anchor);
    if (order > 0 && !is_anchor) {
        if (!tail->left_known_ns && compare(&position, &tail->last_known) > 0)
            tail->left_known_ns = now_ns;
        if (compare(&position, &tail->reached) > 0)
            tail->reached = position;
        return 0;
    }
    bool has_come_round = order < 0 || (order == 0 && is_anchor);
    int64_t end_ns = !has_come_round && tail->left_known_ns ? tail->left_known_ns : now_ns;
    if (has_come_round && compare(&tail->reached, &tail->last_known) > 0)
        tail->last_known = tail->reached;
    if (is_anchor)
        tail->anchor = position;
    if (compare(&tail->last_known, &tail->anchor) <= 0)
        tail->last_known = tail->anchor;
    tail->reached = tail->anchor;
    tail->left_known_ns = 0;
    return end_ns;
}
