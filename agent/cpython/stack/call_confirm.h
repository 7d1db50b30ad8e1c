// Decides whether a frame made a call, and from which instruction.
//
// A call is proven by a look that shows it being made, between two copies of the chunk that agree
// with the sample. A quick call in a loop gets such a look when the loop comes round. One that does
// not come round is likely if the same call has been proven before. `is_named` is as in
// call_find.h.
#pragma once

#include "cpython/stack/link.h"

// For a caller outside the chunk. Sets its `unit`.
enum confidence call_confirm(struct link *link, struct raw_frame *caller,
                             const struct raw_frame *callee, bool is_named);

// For the frame under the link, as the caller of a generator. Sets the link's `lower_unit`.
enum confidence call_confirm_resumption(struct link *link, const struct raw_frame *generator,
                                        bool is_named);
