// Names what a blocked thread waits on: a file, a socket and its peer, a pipe, a child.
#pragma once

#include "common/buffer.h"
#include "common/clock.h"
#include "common/intern.h"
#include "discovery/discovery.h"
#include "os/kernel_thread.h"

// One for each process. Zeroed is new.
struct wait_names {
    struct map peers;      // by a socket's or pipe's inode: an index into `texts`, plus 1
    struct intern texts;   // all that were made, whose number is bounded
    struct buffer sockets; // their table, if it was read in this tick; the caller finishes it
    int64_t renewal_ns;
    bool is_socket_unknown,
        is_pipe_unknown; // a peer that is yet to be looked up; the caller clears these
};

// For the whole node. Peers are looked up in a small share of the agent's time.
struct peer_search {
    const struct discovery *discovery;
    const struct clock *clock;
    int64_t next_socket_ns, next_pipe_ns;
};

void wait_names_fini(struct wait_names *names);
// Call it often. The names of a process that lives for months would otherwise be used up.
void wait_names_renew_if_due(struct wait_names *names, int64_t now_ns);

// Whether a call of wait_names_find() could now name a peer that it had to put off.
bool wait_names_is_due(const struct wait_names *names, const struct peer_search *search,
                       int64_t now_ns);
// Replaces the text, with nothing if the thread's state says all. False if a later call may say
// more.
bool wait_names_find(struct wait_names *names, struct peer_search *search, struct memory *memory,
                     pid_t pid, struct thread_wait wait, struct buffer *text);
