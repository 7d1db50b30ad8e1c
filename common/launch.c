#include "common/launch.h"

#include "common/log.h"
#include "common/time_slice.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_INHERITED 1024 // descriptors; any more stay open in us
#define NOT_EXECUTABLE 126
#define NOT_FOUND 127

// It is the process's, and does not change after launch_init().
static struct {
    sigset_t blocked, ignored;
    struct rlimit file_limit;
    int policy;
    int descriptors[MAX_INHERITED];
    size_t descriptor_count;
} initial;

// Using it fails, as using a closed descriptor would, and a child finds it closed.
static void plug(int descriptor)
{
    int null = open("/dev/null", O_CLOEXEC | (descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY));
    if (null >= 0 && null != descriptor) {
        dup3(null, descriptor, O_CLOEXEC);
        close(null);
    }
}

static void list_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(folder) &&
            initial.descriptor_count < MAX_INHERITED)
            initial.descriptors[initial.descriptor_count++] = descriptor;
    }
    closedir(folder);
}

void launch_init(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            plug(descriptor);
    list_descriptors();
    getrlimit(RLIMIT_NOFILE, &initial.file_limit);
    initial.policy = sched_getscheduler(0);

    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&initial.ignored, number);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, &initial.blocked);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
}

void launch_block_signals(void)
{
    static const int kept[] = {SIGCHLD, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        sigdelset(&blocked, kept[i]);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

void launch_restore(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&initial.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &initial.file_limit);
    if (initial.policy == SCHED_OTHER)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    time_slice_set(DEFAULT_TIME_SLICE);
    sigprocmask(SIG_SETMASK, &initial.blocked, NULL);
}

_Noreturn void launch_exec(char *const *argv)
{
    launch_restore();
    execvp(argv[0], argv);
    int status = errno == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
    log_line("cannot run %s: %m", argv[0]);
    _exit(status);
}

pid_t launch_child(char *const *argv, int descriptor)
{
    pid_t pid = fork();
    if (pid == 0) {
        fcntl(descriptor, F_SETFD, 0);
        launch_exec(argv);
    }
    return pid;
}

void launch_release_descriptors(int kept)
{
    plug(STDIN_FILENO);
    plug(STDOUT_FILENO);
    for (size_t i = 0; i < initial.descriptor_count; i++)
        if (initial.descriptors[i] != kept)
            close(initial.descriptors[i]);
}

void launch_detach(int kept)
{
    launch_release_descriptors(kept);
    setsid();
}

bool launch_check_end(const char *program, int wait_status)
{
    if (WIFSIGNALED(wait_status))
        log_line("%s ended unexpectedly: %s", program, strsignal(WTERMSIG(wait_status)));
    else if (WEXITSTATUS(wait_status) != EXIT_DONE && WEXITSTATUS(wait_status) != EXIT_INCOMPLETE)
        log_line("%s ended unexpectedly, with status %d", program, WEXITSTATUS(wait_status));
    else
        return true;
    return false;
}
