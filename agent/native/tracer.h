// Captures a running thread by stopping it for a moment, where perf is forbidden.
//
// The thread is traced only for that moment, and is never sent a signal. So whenever the agent
// dies, the kernel lets the thread go on.
#pragma once

#include "native/capture.h"

// Waits for the thread to stop, for which it needs a CPU. Sets errno on failure: ESRCH if it ended.
MUST_CHECK bool tracer_capture(pid_t tid, struct memory *memory, struct capture *capture);
