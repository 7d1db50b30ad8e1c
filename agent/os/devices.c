#include "os/devices.h"

#include <glob.h>
#include <stddef.h>

unsigned devices_count_gpus(void)
{
    glob_t found = {0};
    unsigned count = glob("/dev/nvidia[0-9]*", 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}
