// What PyTorch's traces say of GPUs, joined with what the host was doing at the time.
#pragma once

#include "query/scan.h"

#define MAX_TRACE_PAUSE_NS (5 * SECOND) // a longer one parts two traces of one process

// A moment on the host, and what was going on there.
struct host_moment {
    uint32_t process, tid; // the second is 0 for whichever thread matters
    int64_t time_ns;
    int64_t amount_ns; // of the GPU's time that it stands for
    uint32_t subject;  // the caller's

    // From traces_explain(). Each is the innermost.
    uint32_t operator_name; // a string
    uint32_t stack;         // of a sample; or else the job's own call in the trace
    uint32_t sample;        // its row in the samples, plus 1; or 0
    uint8_t fitness;
    int64_t operator_ns, call_ns; // their lengths
};
typedef ARRAY(struct host_moment) host_moments;

struct gpu_work {
    uint32_t process, device, correlation;
    uint32_t name; // a string
    bool is_kernel, is_collective;
    struct time_range time;
};

struct traces {
    struct profile *profile;
    ARRAY(struct gpu_work) work; // by process, device and start
    host_moments launches;       // of kernels; a subject is an index into the work
};

void traces_init(struct traces *traces, struct profile *profile);
void traces_fini(struct traces *traces);

// Sorts the moments, and fills them in. The samples that they fall in are added to `samples`, which
// may be null.
void traces_explain(struct profile *profile, host_moments *moments, struct facts *samples);

// Samples of no length that give each kernel's time to the stack that launched it. Others take back
// what was estimated from the driver's counters for the same time. The profile keeps them.
struct facts *traces_gpu_time(struct profile *profile);
