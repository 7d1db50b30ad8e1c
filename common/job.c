// The side of the job's parent. supervisor.c has the other.
#include "common/job.h"

#include "common/launch.h"
#include "common/log.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// A supervisor that has been killed hears nothing, and the job goes on.
static bool tell_supervisor(const struct job *job, int number)
{
    return write(job->supervisor_fd, &number, sizeof number) == sizeof number;
}

void job_start(struct job *job)
{
    // As their reaper we stay an ancestor of the job's orphans.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fcntl(job->supervisor_fd, F_SETFD, FD_CLOEXEC);
    job->has_started = true;
    job->pid = fork();
    if (job->pid == 0) {
        tell_supervisor(job, getpid());
        launch_exec(job->argv);
    }
    if (job->pid < 0) {
        log_line("cannot run %s: %m", job->argv[0]);
        job->pid = 0;
    }
    launch_detach(job->supervisor_fd);
}

void job_reap(struct job *job)
{
    // The status is told before it is taken, so that it outlives us at any moment.
    for (siginfo_t end; waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid;) {
        if (end.si_pid == job->pid) {
            tell_supervisor(job, end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0)
                                                           : W_EXITCODE(0, end.si_status));
            job->pid = 0;
        }
        waitpid(end.si_pid, NULL, 0);
    }
}

bool job_has_ended(const struct job *job)
{
    return job->has_started && !job->pid;
}
