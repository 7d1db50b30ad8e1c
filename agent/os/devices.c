#include "os/devices.h"

#include "common/text.h"
#include "os/procfs.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILES_SEARCHED 1024
#define MAX_DEVICES_SEARCHED 16384

void gpu_set_add(struct gpu_set *set, unsigned minor)
{
    if (minor <= MAX_GPU_MINOR)
        set->words[minor / 64] |= UINT64_C(1) << minor % 64;
}

bool gpu_set_has(const struct gpu_set *set, unsigned minor)
{
    return minor <= MAX_GPU_MINOR && set->words[minor / 64] >> minor % 64 & 1;
}

void gpu_set_add_all(struct gpu_set *set, const struct gpu_set *others)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] |= others->words[i];
}

bool gpu_set_has_all(const struct gpu_set *set, const struct gpu_set *others)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        if (others->words[i] & ~set->words[i])
            return false;
    return true;
}

unsigned gpu_set_count(const struct gpu_set *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

static void add_if_gpu(struct gpu_set *set, const char *name, const char *prefix)
{
    const char *number = text_starts_with(name, prefix) ? name + strlen(prefix) : "";
    if (*number && strlen(number) <= 3 && !number[strspn(number, "0123456789")])
        gpu_set_add(set, strtoul(number, NULL, 10));
}

struct gpu_set devices_list_gpus(pid_t pid)
{
    struct gpu_set set = {0};
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/root/dev", pid);
    DIR *listing = opendir(folder);
    if (!listing)
        return set;
    // The folder is the process's own, and may be of any size.
    const struct dirent *entry;
    for (size_t i = 0; i < MAX_DEVICES_SEARCHED && (entry = readdir(listing)); i++)
        add_if_gpu(&set, entry->d_name, "nvidia");
    closedir(listing);
    return set;
}

unsigned devices_count_gpus(void)
{
    struct gpu_set set = devices_list_gpus(getpid());
    return gpu_set_count(&set);
}

// CUDA opens /dev/nvidia-uvm, and tools that only watch a GPU do not.
static bool read_open_files(pid_t pid, struct gpu_set *gpus)
{
    struct buffer paths = {0};
    procfs_open_files(pid, MAX_FILES_SEARCHED, &paths);
    bool has_cuda = false;
    const char *first = buffer_text(&paths);
    for (const char *path = first; path < first + paths.size; path += strlen(path) + 1) {
        has_cuda |= text_equal(path, "/dev/nvidia-uvm");
        add_if_gpu(gpus, path, "/dev/nvidia");
    }
    buffer_fini(&paths);
    return has_cuda;
}

bool devices_has_gpu_open(pid_t pid)
{
    return read_open_files(pid, &(struct gpu_set){0});
}

struct gpu_set devices_list_open_gpus(pid_t pid)
{
    struct gpu_set set = {0};
    return read_open_files(pid, &set) ? set : (struct gpu_set){0};
}
