// Numbers for the strings, frames, stacks, processes and threads that samples refer to. An agent
// has one for each segment; a reader merges many segments into one.
#pragma once

#include "common/arena.h"
#include "common/intern.h"
#include "wire/batch.pb-c.h"

#define EMPTY_STRING 0
#define EMPTY_STACK 0
#define MAX_STACK_DEPTH 4096
#define NATIVE_LINE UINT32_MAX

struct frame {
    uint32_t function, file, line;
};

struct stack {
    uint32_t parent, frame;
};

struct process_row {
    uint64_t pid_namespace, start_ticks;
    uint32_t pid, role;
    uint32_t title, python, labels, command; // strings
    // 0 in an agent. Readers have the index of its node here. The store has its agent, since an
    // agent can move to another node with all that it has delivered.
    uint64_t node;
};

struct thread_row {
    uint32_t process, tid, name;
};

struct dictionary {
    struct intern strings, frames, stacks, processes, threads;
};

// How many rows of each table have been sent.
struct dictionary_mark {
    uint32_t strings, frames, stacks, processes, threads;
};
#define DICTIONARY_START ((struct dictionary_mark){.strings = 1, .stacks = 1})

void dictionary_init(struct dictionary *dictionary);
void dictionary_fini(struct dictionary *dictionary);
size_t dictionary_size(const struct dictionary *dictionary); // in bytes, roughly

uint32_t dictionary_add_string(struct dictionary *dictionary, const char *text);
uint32_t dictionary_add_frame(struct dictionary *dictionary, struct frame frame);
uint32_t dictionary_add_stack(struct dictionary *dictionary, struct stack stack);
uint32_t dictionary_add_process(struct dictionary *dictionary, struct process_row process);
uint32_t dictionary_add_thread(struct dictionary *dictionary, struct thread_row thread);

const char *dictionary_string(const struct dictionary *dictionary,
                              uint32_t id); // until the next add
struct frame dictionary_frame(const struct dictionary *dictionary, uint32_t id);
struct stack dictionary_stack(const struct dictionary *dictionary, uint32_t id);
struct process_row dictionary_process(const struct dictionary *dictionary, uint32_t id);
struct thread_row dictionary_thread(const struct dictionary *dictionary, uint32_t id);

// Fills `frames` from the root to the leaf, and returns their number.
size_t dictionary_unwind(const struct dictionary *dictionary, uint32_t stack,
                         uint32_t frames[MAX_STACK_DEPTH]);

// Appends "function (file:line)", "function (library)" or a marker.
void dictionary_describe_frame(const struct dictionary *dictionary, uint32_t id,
                               struct buffer *text);

// Adds a stack of `from` to `to`, and returns its id there.
uint32_t dictionary_copy_stack(struct dictionary *to, const struct dictionary *from,
                               uint32_t stack);

// The rows after `*mark`, which moves past them. The message points into the dictionary.
Wire__Dictionary *dictionary_export(const struct dictionary *dictionary,
                                    struct dictionary_mark *mark, struct arena *arena);
