#include "command.h"

#include "common/clock.h"
#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOT_EXECUTABLE = 126,
    NOT_FOUND = 127,
    KILLED = 128
};

void command_leave_signals_to_job(void)
{
    sigset_t all_but_its_end;
    sigfillset(&all_but_its_end);
    sigdelset(&all_but_its_end, SIGCHLD);
    sigprocmask(SIG_SETMASK, &all_but_its_end, NULL);
}

void command_start(struct command *command)
{
    posix_spawnattr_t attributes;
    sigset_t ignored_by_us, none;
    sigemptyset(&none);
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    struct rlimit ours;
    getrlimit(RLIMIT_NOFILE, &ours);
    setrlimit(RLIMIT_NOFILE, &command->file_limit);
    int failure =
        posix_spawnp(&command->pid, command->argv[0], NULL, &attributes, command->argv, environ);
    setrlimit(RLIMIT_NOFILE, &ours);
    posix_spawnattr_destroy(&attributes);

    command->has_started = true;
    if (failure) {
        log_line("cannot run %s: %s", command->argv[0], strerror(failure));
        command->pid = 0;
        command->status = failure == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
    }
}

void command_reap(struct command *command)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != command->pid)
            continue;
        command->pid = 0;
        command->status = WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status);
    }
}

static bool is_in_foreground(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal < 0)
        return false;
    bool is_foreground = tcgetpgrp(terminal) == getpgrp();
    close(terminal);
    return is_foreground;
}

void command_forward_signal(struct command *command, int number)
{
    if (number == SIGINT) {
        // Ctrl-C has reached the job already, and one interrupt can reach us by two ways.
        int64_t now_ns = clock_monotonic_ns();
        if (is_in_foreground() || now_ns - command->interrupted_ns < SECOND)
            return;
        command->interrupted_ns = now_ns;
    }
    kill(command->pid, number);
}
