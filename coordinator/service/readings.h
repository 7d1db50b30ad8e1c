// Reading from another machine: each request runs profctl here, so that no reader's memory, time or
// crash is the coordinator's. Only options that select or shape what is printed get through.
#pragma once

#include "link/server.h"

#define MAX_READING_SIZE (64 * MIB)

struct readings;

// The server and the folder must outlive it.
struct readings *readings_create(uv_loop_t *loop, struct server *server, const char *folder);
void readings_destroy(struct readings *readings); // once it has halted

void readings_begin(struct readings *readings, connection_id connection,
                    const Wire__Command *command);
// Call it a few times a second.
void readings_attend(struct readings *readings, int64_t now_ns);
void readings_forget_caller(struct readings *readings, connection_id connection);
// Cancels them all, and says whether they have ended.
bool readings_halt(struct readings *readings);

bool reading_takes_command(const char *name);
enum reading_option {
    READING_REFUSES,
    READING_TAKES_FLAG,
    READING_TAKES_VALUE
};
enum reading_option reading_takes_option(const char *option); // "--name" or "--name=value"
