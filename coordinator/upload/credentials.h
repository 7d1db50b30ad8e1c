// AWS's credentials, from the places where its own tools look.
#pragma once

#include "upload/exchange.h"

struct credentials {
    const char *key, *secret;
    const char *session; // or null
};

// The texts live in `arena`.
MUST_CHECK bool credentials_find(struct exchange *exchange, struct arena *arena,
                                 struct credentials *credentials, struct error *error);
