// A coordinator on an event loop, from listening to the last file written. It stops the loop when
// it is done.
#pragma once

#include "export/summary.h"
#include "link/server.h"
#include "service/flags.h"

struct service_settings {
    struct run_flags flags;
    struct endpoint endpoint;
    struct token token;
    bool has_own_agent;   // which --duration waits for
    bool has_one_job;     // so it resumes no run, and logs no comings and goings of nodes
    const char *greeting; // logged as the first node joins; or null
};

struct service;

// Sets the port in `settings` if it was 0. Destroy `*service` even on failure, before the loop
// ends.
MUST_CHECK bool service_create(uv_loop_t *loop, const struct clock *clock,
                               struct service_settings *settings, struct service **service,
                               struct error *error);
void service_destroy(struct service *service);

// Waits for each node's last batch. A second call ends the wait.
void service_stop(struct service *service);
bool service_is_stopping(const struct service *service);
// Stops the loop, and leaves the run unfinished. The agents hold what they have not had a receipt
// for.
void service_suspend(struct service *service);
bool service_is_suspended(const struct service *service);

struct recording *service_recording(const struct service *service);
const struct run *service_run(const struct service *service);
bool service_has_resumed(const struct service *service);
// Once the loop has stopped: the summary, or else null and the cause.
const cJSON *service_outcome(const struct service *service, struct error *error);

// Does all that is due. Its timer calls this, as does a test with a clock of its own.
void service_step(struct service *service);
