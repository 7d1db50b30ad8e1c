#include "os/devices.h"

#include "os/procfs.h"

#include <glob.h>
#include <string.h>

#define MAX_FILES_SEARCHED 1024

unsigned devices_count_gpus(void)
{
    glob_t found = {0};
    unsigned count = glob("/dev/nvidia[0-9]*", 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

// CUDA opens this one, and tools that only watch a GPU do not.
bool devices_has_gpu_open(pid_t pid)
{
    static const char device[] = "/dev/nvidia-uvm";
    struct buffer paths = {0};
    procfs_open_files(pid, MAX_FILES_SEARCHED, &paths);
    bool is_open = paths.size && memmem(paths.bytes, paths.size, device, sizeof device);
    buffer_fini(&paths);
    return is_open;
}
