// Stacks, boiled down to the few things that a finding can say of one.
#pragma once

#include "facts/stack_class.h"
#include "model/sample.h"

// It is a key, and so has no padding.
struct code_site {
    uint32_t frame;    // the job's own line, or else the leaf's function
    uint32_t function; // that frame without its line
    uint32_t callee;   // a string: the function that the line calls, if that is Python
    uint8_t activity, phase;
    bool is_own, waits_for_gpu;
    bool is_client;     // of a framework with plain clients
    bool is_collecting; // garbage
    bool is_installed;  // its own line is a package's, for want of any other
    bool is_plumbing;   // its leaf
    bool is_serving;    // under a server of requests
    bool runs_a_loop;   // its own line has started an event loop
    bool is_on_an_event_loop;
    bool delegates; // to a framework, a pool or a lock, so a wait here is for other Python code
};

struct code_sites {
    struct dictionary *dictionary;
    struct stack_classes classes;
    struct intern keys;
    ARRAY(struct code_site) list;
    ARRAY(uint32_t) by_stack; // plus 1
    struct map line_phases;   // from the frame of a line that mostly calls one phase
};

void code_sites_init(struct code_sites *sites, struct dictionary *dictionary,
                     const struct rulebook *rules);
void code_sites_fini(struct code_sites *sites);

uint32_t code_sites_find(struct code_sites *sites, uint32_t stack);
struct code_site code_sites_get(const struct code_sites *sites, uint32_t id);
struct code_site code_sites_of_stack(struct code_sites *sites, uint32_t stack);
// As its site has it; or for time in a line itself, that line's.
enum phase code_sites_phase(struct code_sites *sites, uint32_t stack);

// What a thread is to the job, which says whether its waiting matters. These numbers are stored.
enum thread_role {
    THREAD_ROLE_TASK,
    THREAD_ROLE_MAIN,
    THREAD_ROLE_ACTIVE,
    THREAD_ROLE_PARKED, // it hardly moved in its segment
};

bool code_site_is_start_up(struct code_site site);
// Whether it is time that the job takes: not a framework's housekeeping, a parked thread, or a wait
// for work that is counted where it is done. Waits outside tasks count only on request.
bool code_site_is_work(struct code_site site, enum state state, enum thread_role role,
                       bool counts_waits);
