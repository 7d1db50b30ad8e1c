// Composes and sends what an uplink says to the coordinator.
#pragma once

#include "uplink/state.h"

// These three send nothing while the link is not ready for them. `probe` may be null.
void requests_send_poll(struct uplink *uplink, bool with_inventory, Wire__Probe *probe);
// If the spool has caught up or drained since the last poll.
void requests_poll_if_progressed(struct uplink *uplink);
void requests_send_deliveries(struct uplink *uplink);

void requests_send_probe(struct uplink *uplink);
void requests_send_dump(struct uplink *uplink);
// A TraceReport, a HeapReport or a Checkup.
void requests_send_report(struct uplink *uplink, ProtobufCMessage *report);
