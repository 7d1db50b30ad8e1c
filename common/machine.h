// What tells this machine, and this boot of it, from others.
#pragma once

#include <limits.h>

struct machine {
    char host[HOST_NAME_MAX + 1];
    char id[128]; // lasts through a reboot
    char boot_id[40];
};

void machine_identify(struct machine *machine);
