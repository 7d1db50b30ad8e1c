// The agent's own threads.
#pragma once

#include "common/base.h"

#include <pthread.h>

// It takes no signals. Sets errno on failure.
MUST_CHECK bool own_thread_start(pthread_t *thread, void *(*run)(void *), void *context);
// Its timeouts are on the monotonic clock.
void own_thread_init_condition(pthread_cond_t *condition);
