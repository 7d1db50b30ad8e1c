#include "native/tracer.h"

#include "os/procfs.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

// A signal on its way to the thread stops it too. Were we to collect that stop and then die, the
// signal would be lost: hence WNOWAIT.
static bool wait_for_stop(pid_t tid, siginfo_t *stop)
{
    while (waitid(P_PID, tid, stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0)
        if (errno != EINTR)
            return false;
    return stop->si_code == CLD_TRAPPED;
}

// Its parent hears of a traced thread's end only after we have. Our own child's end is for others.
static void pass_on_end(pid_t tid)
{
    siginfo_t end;
    if (procfs_status_first(tid, "Tgid:") != tid || procfs_status_first(tid, "PPid:") != getpid())
        waitid(P_PID, tid, &end, WEXITED | __WALL);
}

bool tracer_capture(pid_t tid, struct memory *memory, struct capture *capture)
{
    // A main thread that exits before the others would otherwise neither stop nor end.
    if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACEEXIT) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);

    siginfo_t stop;
    struct user_regs_struct registers;
    bool is_captured = false;
    while (wait_for_stop(tid, &stop)) {
        struct iovec into = {&registers, sizeof registers};
        if ((is_captured = ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &into) == 0)) {
            registers_from_ptrace(&registers, capture->registers);
            capture->has_all_registers = true;
            capture_copy_stack(capture, memory);
        }
        long pending_signal = stop.si_status >> 8 ? 0 : stop.si_status;
        if (ptrace(PTRACE_DETACH, tid, NULL, pending_signal) == 0)
            return is_captured;
    }
    pass_on_end(tid);
    errno = ESRCH;
    return false;
}
