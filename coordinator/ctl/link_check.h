// Tries the token and the way to the coordinator, for 'profctl doctor'.
#pragma once

#include "ctl/remote.h"
#include "model/checkup.h"

// True if `remote` is now connected. Unless one `is_expected`, having no coordinator is a warning.
bool link_check(struct checkup *checkup, struct remote *remote, const struct endpoint *endpoint,
                const char *token_file, bool is_expected);
