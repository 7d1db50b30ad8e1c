#include "os/access.h"

#include "common/file.h"
#include "os/memory.h"
#include "os/procfs.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRANT "grant it CAP_SYS_PTRACE"
#define GRANT_BOTH GRANT " and CAP_DAC_READ_SEARCH"

static int yama_scope(void)
{
    struct buffer text = {0};
    int scope = file_read("/proc/sys/kernel/yama/ptrace_scope", 1, &text) && text.size
                    ? text.bytes[0] - '0'
                    : 0;
    buffer_fini(&text);
    return scope;
}

static bool can_trace_anything(void)
{
    struct buffer status = {0};
    const char *line = procfs_read(getpid(), "status", MIB, &status)
                           ? strstr(buffer_text(&status), "\nCapEff:")
                           : NULL;
    bool capable = line && strtoull(line + strlen("\nCapEff:"), NULL, 16) >> CAP_SYS_PTRACE & 1;
    buffer_fini(&status);
    return capable;
}

// The kernel gives the files of such a process to root.
static bool is_undumpable(pid_t pid, int64_t owner)
{
    struct stat file;
    int fd = procfs_open(pid, "stat");
    bool undumpable = fd >= 0 && fstat(fd, &file) == 0 && file.st_uid != owner;
    if (fd >= 0)
        close(fd);
    return undumpable;
}

void access_explain(pid_t pid, struct error *explanation)
{
    int64_t owner = procfs_status_first(pid, "Uid:");
    int scope = yama_scope();
    if (scope >= 3)
        error_format(explanation, "permission denied: kernel.yama.ptrace_scope is 3, which forbids "
                                  "all reading until a reboot; boot with a lower value");
    else if (can_trace_anything())
        error_format(explanation,
                     "permission denied by a security policy or a user namespace; allow ptrace in "
                     "the agent's AppArmor, SELinux or seccomp profile, or run it on the host");
    else if (owner != getuid())
        error_format(
            explanation,
            "permission denied: it belongs to user %ld; run the agent as that user, or " GRANT_BOTH,
            (long)owner);
    else if (is_undumpable(pid, owner))
        error_format(explanation, "permission denied: it changed its user or made itself "
                                  "undumpable; run the agent with sudo, or " GRANT_BOTH);
    else if (scope > 0)
        error_format(explanation,
                     "permission denied: kernel.yama.ptrace_scope is %d; run the agent with sudo, "
                     "or " GRANT "%s",
                     scope, scope == 1 ? ", or start the job as 'profagent -- COMMAND'" : "");
    else
        error_format(explanation, "permission denied; run the agent with the job's group and "
                                  "privileges, or " GRANT " (in Docker, --cap-add SYS_PTRACE)");
}

bool access_lacks_files(pid_t pid)
{
    int fd = procfs_open(pid, "environ");
    if (fd >= 0)
        close(fd);
    return fd < 0 && errno == EACCES;
}

bool access_check(struct error *error)
{
    // A child of ours tries to read us: like a job, we are not its descendant.
    int channel[2];
    if (pipe(channel) != 0)
        return FAIL(error, "cannot make a pipe: %m");
    pid_t child = fork();
    if (child == 0) {
        struct process_memory memory;
        if (!process_memory_open(&memory, getppid(), (uintptr_t)channel)) {
            access_explain(getppid(), error);
            dprintf(channel[1], "%s", error->text);
        }
        _exit(0);
    }
    close(channel[1]);
    char cause[sizeof error->text] = "";
    ssize_t length = child < 0 ? -1 : read(channel[0], cause, sizeof cause - 1);
    if (length < 0)
        error_format(error, "cannot start a process to try reading: %m");
    else if (length > 0)
        error_format(error, "this agent cannot read other processes: %s", cause);
    close(channel[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return length == 0;
}
