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

bool access_is_privileged(void)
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
        error_format(explanation,
                     ACCESS_DENIED ": kernel.yama.ptrace_scope is 3, which forbids "
                                   "all reading until a reboot; boot with a lower value");
    else if (access_is_privileged())
        error_format(explanation, ACCESS_DENIED
                     " by a security policy or a user namespace; allow ptrace in "
                     "the agent's AppArmor, SELinux or seccomp profile, or run it on the host");
    else if (owner != getuid())
        error_format(explanation,
                     ACCESS_DENIED
                     ": it belongs to user %ld; run the agent as that user, or " GRANT_BOTH,
                     (long)owner);
    else if (is_undumpable(pid, owner))
        error_format(explanation,
                     ACCESS_DENIED ": it changed its user or made itself "
                                   "undumpable; run the agent with sudo, or " GRANT_BOTH);
    else if (scope > 0)
        error_format(explanation,
                     ACCESS_DENIED ": kernel.yama.ptrace_scope is %d; run the agent with sudo, "
                                   "or " GRANT "%s",
                     scope, scope == 1 ? ", or start the job as 'profagent -- COMMAND'" : "");
    else
        error_format(explanation,
                     ACCESS_DENIED "; run the agent with the job's group and "
                                   "privileges, or " GRANT " (in Docker, --cap-add SYS_PTRACE)");
}

bool access_lacks_files(pid_t pid)
{
    int fd = procfs_open(pid, "environ");
    if (fd >= 0)
        close(fd);
    return fd < 0 && errno == EACCES;
}

enum access_cure access_choose_cure(void)
{
    return yama_scope() >= 3        ? ACCESS_NEEDS_REBOOT
           : access_is_privileged() ? ACCESS_NEEDS_POLICY
           : geteuid() == 0         ? ACCESS_NEEDS_CAPABILITY
                                    : ACCESS_NEEDS_ROOT;
}

bool access_check(struct error *error)
{
    // A child of ours tries to read us: like a job, we are not its descendant.
    struct process_memory memory;
    pid_t self = getpid(), child = fork();
    if (child == 0)
        _exit(!process_memory_open(&memory, self, (uintptr_t)&self));
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
        return FAIL(error, "cannot start a process to try reading: %m");
    if (status == 0)
        return true;
    access_explain(self, error);
    return FAIL(error, "this agent cannot read other processes: %s", error->text);
}
