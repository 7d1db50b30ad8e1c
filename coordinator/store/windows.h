// The tables of windows and of their blocks.
#pragma once

#include "store/block.h"

struct window {
    int64_t id, level, first_leaf;
    struct time_range time;   // of all its facts but the events
    struct time_range events; // which can start long before
    int64_t samples;
    bool has_timed_tasks;          // among its events
    int64_t damaged;               // segments
    int64_t shift_ns, agent_shift; // to add to what its blocks say
};

typedef ARRAY(struct window) window_list;

void window_include(struct window *window, const struct window *child);

// Writing. Readers see none of a window until it is closed.
int64_t windows_begin(struct recording *recording, int64_t level);
void windows_add_blocks(struct recording *recording, int64_t window, const block_list *blocks);
// Its segments' batches go, but for those of damaged ones.
void windows_close(struct recording *recording, const struct window *window);
void windows_set_parent(struct recording *recording, const window_list *children, int64_t parent);
// With its blocks and sums. Its children go on without a parent.
void windows_delete(struct recording *recording, int64_t window);
// Takes back what a coordinator that was killed had begun.
void windows_delete_unclosed(struct recording *recording);

// Reading. Each replaces its list, in the order of their leaves.
int64_t windows_last(struct recording *recording); // the id of the latest that was closed
// Those that had no parent when that one was the latest.
void windows_read_roots(struct recording *recording, int64_t last, window_list *roots);
void windows_read_one(struct recording *recording, int64_t window,
                      window_list *one); // if it is there
void windows_read_children(struct recording *recording, int64_t parent, window_list *children);
// The oldest of the lowest level at which so many wait for a parent; else none.
void windows_read_waiting(struct recording *recording, size_t count, window_list *waiting);
// Whether only its rollups are left; see thinning.c.
bool windows_is_thin(struct recording *recording, const struct window *window);
bool windows_has(struct recording *recording, int64_t window);

// The raw blocks, or else the rest, without their bytes. With an agent, only its own.
void windows_list_blocks(struct recording *recording, int64_t window, bool raw, int64_t agent,
                         block_list *blocks);
// False if it is gone.
MUST_CHECK bool windows_load_block(struct recording *recording, int64_t window,
                                   const struct block *block, struct buffer *bytes);
