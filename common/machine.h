// What tells this machine, and this boot of it, from others.
#pragma once

#include <limits.h>
#include <stdint.h>

struct machine {
    char host[HOST_NAME_MAX + 1];
    char id[128]; // lasts through a reboot
    char boot_id[40];
    uint64_t fingerprint; // tells clones apart, and containers, but only while they run
};

void machine_identify(struct machine *machine);
