// The process that stands in for a job, and its monitor. job.h explains them.
#include "common/job.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/launch.h"
#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MONITOR_NAME "signal-monitor"
#define MONITOR_PATIENCE_NS (50 * MILLISECOND) // systemd and Slurm signal each process in turn
#define STOP_PATIENCE_NS (5 * SECOND)          // a handler may run before the job stops
#define STOP_POLL_MS 10
#define KILLED 128 // a shell adds the signal

struct supervisor {
    const struct job *job;
    pid_t profiler, monitor, job_pid; // each 0 once it has ended
    int job_fd, monitor_fd, signal_fd;
    int status;
    int stop_signal;
    int64_t stop_deadline_ns;
};

struct sighting {
    int number;
    pid_t sender;
};

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

// A `pkill -f` should reach the monitor if, and only if, it reaches the job.
static void rename_monitor(const struct job *job)
{
    size_t room = job->argv[0] - program_invocation_name - 1;
    snprintf(program_invocation_name, room + 1, "%-*s", (int)room, MONITOR_NAME);
    prctl(PR_SET_NAME, MONITOR_NAME);
}

static _Noreturn void be_monitor(int fd)
{
    for (struct sighting asked; read(fd, &asked, sizeof asked) == sizeof asked;) {
        sigset_t set = only(asked.number);
        siginfo_t seen;
        bool is_seen = false;
        while (!is_seen &&
               sigtimedwait(&set, &seen, &(struct timespec){0, MONITOR_PATIENCE_NS}) > 0)
            is_seen = seen.si_pid == asked.sender;
        send(fd, &is_seen, sizeof is_seen, 0);
    }
    _exit(EXIT_DONE);
}

// Without one, every signal is passed on.
static void start_monitor(struct supervisor *supervisor)
{
    int ends[2] = {NO_DESCRIPTOR, NO_DESCRIPTOR};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
        (supervisor->monitor = fork()) == 0) {
        close(ends[0]);
        launch_release_descriptors(NO_DESCRIPTOR);
        close(STDERR_FILENO);
        rename_monitor(supervisor->job);
        be_monitor(ends[1]);
    }
    close(ends[1]);
    supervisor->monitor = MAX(supervisor->monitor, 0);
    supervisor->monitor_fd = ends[0];
}

static bool has_reached_job(const struct supervisor *supervisor, struct sighting sighting)
{
    if (sighting.number == SIGCONT && supervisor->monitor)
        kill(supervisor->monitor, SIGCONT);
    bool is_seen = false;
    if (send(supervisor->monitor_fd, &sighting, sizeof sighting, 0) > 0)
        recv(supervisor->monitor_fd, &is_seen, sizeof is_seen, 0);
    // A job that makes a group of its own would otherwise have led ours already, and stayed in it.
    return is_seen && (getpgid(supervisor->job_pid) == getpgrp() || getpgrp() != getpid());
}

static void pass_on(struct supervisor *supervisor, const struct signalfd_siginfo *signal,
                    bool is_early)
{
    int number = (int)signal->ssi_signo;
    bool is_known = has_reached_job(supervisor, (struct sighting){number, (pid_t)signal->ssi_pid});
    if (is_early || !(is_known || supervisor->job->gets_no_signals)) {
        if (signal->ssi_code == SI_QUEUE)
            sigqueue(supervisor->job_pid, number, (union sigval){signal->ssi_int});
        else
            kill(supervisor->job_pid, number);
    }
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
        supervisor->stop_signal = number;
        supervisor->stop_deadline_ns = clock_monotonic_ns() + STOP_PATIENCE_NS;
    }
}

// Has the effect that the signal has by default.
static void suffer(int number)
{
    sigset_t set = only(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static bool is_stopped(pid_t pid)
{
    char path[32];
    struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    bool has_stopped = file_read(path, KIB, &text) && strstr(buffer_text(&text), "\nState:\tT");
    buffer_fini(&text);
    return has_stopped;
}

// A shell takes the terminal back when we stop, which we must do only if the job does.
static void follow_stop(struct supervisor *supervisor)
{
    if (is_stopped(supervisor->job_pid))
        suffer(supervisor->stop_signal);
    else if (clock_monotonic_ns() < supervisor->stop_deadline_ns)
        return;
    supervisor->stop_signal = 0;
}

// The job is ours to collect if its parent has died.
static void reap(struct supervisor *supervisor)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == supervisor->job_pid) {
            supervisor->job_pid = 0;
            supervisor->status = status;
        } else if (pid == supervisor->monitor) {
            supervisor->monitor = 0;
        } else if (pid == supervisor->profiler) {
            supervisor->profiler = 0;
            if (WIFSIGNALED(status))
                launch_check_end("the profiler", status);
        }
    }
}

// Those that are early came before the job existed.
static void take_signals(struct supervisor *supervisor, bool are_early)
{
    for (struct signalfd_siginfo signal; read(supervisor->signal_fd, &signal, sizeof signal) > 0;) {
        bool is_of_child = signal.ssi_signo == SIGCHLD && signal.ssi_code > SI_USER;
        bool interrupts = signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM;
        if (supervisor->job_pid && !is_of_child)
            pass_on(supervisor, &signal, are_early);
        else if (supervisor->profiler && interrupts)
            kill(supervisor->profiler, (int)signal.ssi_signo);
        reap(supervisor);
    }
}

static void read_status(struct supervisor *supervisor)
{
    if (read(supervisor->job_fd, &supervisor->status, sizeof supervisor->status) > 0)
        supervisor->job_pid = 0;
    close(supervisor->job_fd);
    supervisor->job_fd = NO_DESCRIPTOR;
}

static void wait_for_job_and_profiler(struct supervisor *supervisor)
{
    take_signals(supervisor, true);
    while (supervisor->job_pid || supervisor->profiler) {
        struct pollfd events[] = {{supervisor->job_fd, POLLIN, 0},
                                  {supervisor->signal_fd, POLLIN, 0}};
        poll(events, COUNT_OF(events), supervisor->stop_signal ? STOP_POLL_MS : -1);
        if (events[0].revents)
            read_status(supervisor);
        take_signals(supervisor, false);
        if (supervisor->stop_signal)
            follow_stop(supervisor);
    }
}

static void dismiss_monitor(const struct supervisor *supervisor)
{
    if (supervisor->monitor && kill(supervisor->monitor, SIGKILL) == 0)
        waitpid(supervisor->monitor, NULL, 0);
}

// A namespace's first process survives its own signal.
static _Noreturn void end_with(int status)
{
    prctl(PR_SET_DUMPABLE, 0); // our core would replace the job's
    if (WIFSIGNALED(status))
        suffer(WTERMSIG(status));
    _exit(WIFSIGNALED(status) ? KILLED + WTERMSIG(status) : WEXITSTATUS(status));
}

static _Noreturn void end_without_job(struct supervisor *supervisor)
{
    waitpid(supervisor->profiler, &supervisor->status, 0);
    dismiss_monitor(supervisor);
    if (supervisor->job->runs_anyway) {
        log_line("the job goes on without a profile");
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        launch_exec(supervisor->job->argv);
    }
    launch_restore();
    end_with(supervisor->status ? supervisor->status : W_EXITCODE(EXIT_FAILED, 0));
}

static _Noreturn void supervise(struct supervisor *supervisor)
{
    start_monitor(supervisor);
    if (read(supervisor->job_fd, &supervisor->job_pid, sizeof supervisor->job_pid) <= 0)
        end_without_job(supervisor);
    launch_release_descriptors(NO_DESCRIPTOR);
    wait_for_job_and_profiler(supervisor);
    dismiss_monitor(supervisor);
    end_with(supervisor->status);
}

bool job_supervise(struct job *job, struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int ends[2];
    struct supervisor supervisor = {job,
                                    .signal_fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (supervisor.signal_fd < 0 || pipe2(ends, O_CLOEXEC) != 0 ||
        (supervisor.profiler = fork()) < 0)
        return FAIL(error, "cannot start a process: %m");
    if (supervisor.profiler) {
        close(ends[1]);
        supervisor.job_fd = ends[0];
        supervise(&supervisor);
    }
    close(ends[0]);
    close(supervisor.signal_fd);
    job->supervisor_fd = ends[1];
    launch_block_signals();
    return true;
}
