// A process in a container knows its threads by other ids than we do.
#pragma once

#include "common/map.h"

#include <sys/types.h>

struct tids {
    pid_t pid;
    bool is_nested;
    struct map outer_by_inner, inner_by_outer;
};

// What a process or thread calls itself; -1 if that cannot be told.
pid_t tids_inner_id(pid_t outer);

void tids_init(struct tids *tids, pid_t pid);
void tids_fini(struct tids *tids);

// Lists the process's threads anew.
void tids_refresh(struct tids *tids);
// Our id for the thread that calls itself `inner`, as of the last refresh; 0 if there is none.
pid_t tids_translate(const struct tids *tids, pid_t inner);
