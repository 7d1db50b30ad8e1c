#include "native/shortcut.h"

struct frame_state frame_state_of_leaf(const struct capture *capture)
{
    const uint64_t *registers = capture->registers;
    struct frame_state leaf = {registers[REGISTER_PC], .sp = registers[REGISTER_SP]};
    if (!capture->has_all_registers)
        return leaf;
    leaf.link = registers[REGISTER_RETURN];
    for (size_t i = 0; i < PRESERVED_COUNT; i++)
        leaf.preserved[i] = registers[preserved_registers[i]];
    return leaf;
}

enum shortcut_outcome shortcut_follow(const struct shortcut *shortcut,
                                      const struct capture *capture, struct frame_state *state)
{
    if (shortcut->kind == SHORTCUT_NO_RULE || shortcut->kind == SHORTCUT_ROOT)
        return shortcut->kind == SHORTCUT_ROOT ? SHORTCUT_REACHED_ROOT : SHORTCUT_LOST;
    remote_address base = shortcut->kind == SHORTCUT_FROM_SP ? state->sp
                          : shortcut->kind == SHORTCUT_FROM_FRAME_POINTER
                              ? state->preserved[PRESERVED_FRAME]
                              : 0;
    uint64_t pc = state->link;
    if (!base || !(shortcut->return_place || pc))
        return SHORTCUT_NEEDS_HELPER;

    remote_address sp = base + shortcut->caller_sp;
    if (sp < state->sp + state->is_after_call ||
        (shortcut->return_place && !capture_read_word(capture, sp + shortcut->return_place, &pc)))
        return SHORTCUT_LOST;
    // Rules go on naming the place of a register that an epilogue has already popped.
    for (size_t i = 0; i < PRESERVED_COUNT; i++) {
        remote_address place = sp + shortcut->preserved_places[i];
        if (place != sp && place >= state->sp)
            state->preserved[i] = view_word(capture_view(capture, place, UINT64_MAX), 0);
    }
    state->address = code_strip_signature(pc) - 1;
    state->sp = sp;
    state->link = 0;
    state->is_after_call = true;
    return SHORTCUT_REACHED_CALLER;
}
