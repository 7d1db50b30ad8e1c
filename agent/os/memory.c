#include "os/memory.h"

#include "os/procfs.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#define REGIONS_PER_CALL 128

bool memory_read(struct memory *memory, remote_address address, size_t size, void *copy)
{
    return memory->gather(memory, &(struct region){address, size, copy}, 1) == 1;
}

uint64_t memory_word(struct memory *memory, remote_address address)
{
    uint64_t word;
    return memory_read(memory, address, sizeof word, &word) ? word : 0;
}

static size_t gather_by_system_call(struct memory *memory, const struct region *regions,
                                    size_t count)
{
    pid_t pid = ((struct process_memory *)memory)->pid;
    size_t done = 0;
    while (done < count) {
        struct iovec local[REGIONS_PER_CALL], remote[REGIONS_PER_CALL];
        size_t taken = MIN(count - done, REGIONS_PER_CALL);
        for (size_t i = 0; i < taken; i++) {
            const struct region *region = &regions[done + i];
            local[i] = (struct iovec){region->copy, region->size};
            // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel takes it as one
            remote[i] = (struct iovec){(void *)(uintptr_t)region->address, region->size};
        }
        ssize_t left = process_vm_readv(pid, local, taken, remote, taken, 0);
        if (left < 0)
            return done;
        for (size_t end = done + taken; done < end; done++) {
            if ((left -= (ssize_t)regions[done].size) < 0) {
                errno = EFAULT;
                return done;
            }
        }
    }
    return done;
}

static size_t gather_from_file(struct memory *memory, const struct region *regions, size_t count)
{
    int fd = ((struct process_memory *)memory)->fd;
    for (size_t i = 0; i < count; i++) {
        ssize_t got = pread(fd, regions[i].copy, regions[i].size, (off_t)regions[i].address);
        if (got != (ssize_t)regions[i].size) {
            errno = got == 0 ? ESRCH : EFAULT;
            return i;
        }
    }
    return count;
}

bool process_memory_open(struct process_memory *memory, pid_t pid, remote_address mapped)
{
    uint8_t byte;
    *memory = (struct process_memory){{gather_by_system_call}, pid, -1};
    if (memory_read(&memory->memory, mapped, 1, &byte))
        return true;
    // Container runtimes filter the system call more often than they hide the file.
    if (errno != EPERM && errno != ENOSYS && errno != EACCES)
        return false;
    memory->memory.gather = gather_from_file;
    memory->fd = procfs_open(pid, "mem");
    return memory->fd >= 0;
}

void process_memory_close(struct process_memory *memory)
{
    if (memory->memory.gather == gather_from_file && memory->fd >= 0)
        close(memory->fd);
    *memory = (struct process_memory){0};
}
