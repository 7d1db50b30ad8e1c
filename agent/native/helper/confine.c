#include "native/helper/confine.h"

#include "native/messages.h"
#include "os/procfs.h"

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define NOBODY 65534

static void close_all_but(int kept)
{
    pid_list descriptors = {0};
    procfs_list("/proc/self/fd", &descriptors);
    array_each(descriptor, &descriptors)
        if (*descriptor != kept)
            close(*descriptor);
    array_fini(&descriptors);
}

static uint64_t permitted_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0
               ? (uint64_t)sets[1].permitted << 32 | sets[0].permitted
               : UINT64_MAX;
}

// An agent without CAP_KILL could not end another user's process, not even by its own death.
static bool leave_root(void)
{
    return geteuid() == 0 && permitted_capabilities() >> CAP_KILL & 1 && setgroups(0, NULL) == 0 &&
           setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0;
}

static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0 || !permitted_capabilities();
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

// libunwind blocks signals while it holds a lock.
static bool filter_system_calls(void)
{
    // clang-format off
    struct sock_filter filter[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SECCOMP_ARCHITECTURE, 1, 0), RETURN(SECCOMP_RET_KILL),
        LOAD(nr),
        ALLOW(read), ALLOW(write), ALLOW(rt_sigprocmask), ALLOW(exit_group),
        ALLOW(brk), ALLOW(mmap), ALLOW(mremap), ALLOW(munmap),
        RETURN(SECCOMP_RET_ERRNO | EPERM),
    };
    // clang-format on
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){COUNT_OF(filter), filter}) == 0;
}

bool confine(int socket)
{
    prctl(PR_SET_NAME, HELPER_NAME);
    close_all_but(socket);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    leave_root();
    bool has_no_capabilities = drop_capabilities();
    // A change of user resets these two. If the agent has died already, the socket tells us.
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return filter_system_calls() || has_no_capabilities;
}
