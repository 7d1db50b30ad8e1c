#include "uplink/probe_burst.h"

#include "common/clock.h"

#define INTERVAL_NS (2500 * MILLISECOND)
#define PROBES 3

void probe_burst_begin(struct probe_burst *burst, int64_t now_ns)
{
    *burst = (struct probe_burst){WIRE__PROBE__INIT, PROBES, now_ns + INTERVAL_NS};
}

bool probe_burst_take(struct probe_burst *burst, const Wire__Probe *reply, int64_t now_ns)
{
    Wire__Probe *best = &burst->best;
    if (!burst->left || reply->sent_ns < 0)
        return false;
    if (burst->left == PROBES || now_ns - reply->sent_ns < best->returned_ns - best->sent_ns) {
        best->sent_ns = reply->sent_ns;
        best->arrived_ns = reply->arrived_ns;
        best->answered_ns = reply->answered_ns;
        best->returned_ns = now_ns;
    }
    burst->left--;
    return true;
}
