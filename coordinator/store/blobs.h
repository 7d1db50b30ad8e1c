// A segment's stored bytes, copied out: decoding may wait on a slow pipe or run on another thread,
// and a query holds a lock.
#pragma once

#include "store/recording.h"

struct blobs {
    ARRAY(ProtobufCBinaryData) list;
    bool are_totals;
    struct arena arena;
};

void blobs_init(struct blobs *blobs, struct recording *recording, int64_t segment,
                bool totals_will_do);
void blobs_fini(struct blobs *blobs);
// False if they are damaged; what came before the damage has then been decoded.
MUST_CHECK bool blobs_decode(const struct blobs *blobs, struct decoder *decoder);
