// Checks what an agent sends before any of it is stored.
#pragma once

#include "store/recording.h"

MUST_CHECK bool intake_check_poll(const Wire__Poll *poll, struct error *error);
MUST_CHECK bool intake_check_delivery(const Wire__Delivery *delivery, struct error *error);
MUST_CHECK bool intake_check_dump(const Wire__Dump *dump, struct error *error);
// False if the four times cannot be one exchange's.
MUST_CHECK bool intake_measure_clock(const Wire__Probe *times, struct clock_probe *probe);
MUST_CHECK bool intake_check_censuses(Wire__Census *const *censuses, size_t count,
                                      struct error *error);
