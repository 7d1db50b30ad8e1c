#include "native/helper_process.h"

#include "common/text.h"
#include "os/procfs.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#ifndef PR_CAP_AMBIENT // since Linux 4.3
#define PR_CAP_AMBIENT 47
#define PR_CAP_AMBIENT_CLEAR_ALL 4
#endif

// The rest of the environment may hold the token.
static char *find_library_path(void)
{
    char **variable = environ;
    while (*variable && !text_starts_with(*variable, "LD_LIBRARY_PATH="))
        variable++;
    return *variable;
}

// The exec leaves our memory behind. Under systemd, it is also the only way to lose capabilities.
_Noreturn static void become_helper(int socket, int capture_fd)
{
    setpgid(0, 0); // so that a signal to the job's group cannot stop or kill it
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    dup2(socket, HELPER_SOCKET);
    dup2(capture_fd, HELPER_CAPTURE_FILE);
    execve("/proc/self/exe", (char *[]){HELPER_NAME, NULL}, (char *[]){find_library_path(), NULL});
    static struct helper_message hello;
    hello.failure = errno;
    send(socket, &hello, helper_message_size(0), 0);
    _exit(EXIT_FAILED);
}

// It keeps every signal blocked, since those that a scheduler sends to a whole job are not for it.
static pid_t fork_helper(int socket, int capture_fd)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_helper(socket, capture_fd);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

bool helper_process_start(struct helper_process *process, int capture_fd, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, "socketpair: %m");
    pid_t pid = fork_helper(ends[1], capture_fd);
    if (pid < 0) {
        error_format(error, "fork: %m; raise the agent's limit on processes");
        close(ends[0]);
        close(ends[1]);
        return false;
    }
    close(ends[1]);
    *process = (struct helper_process){pid, ends[0]};
    return true;
}

// An agent that runs a job reaps all its children, so the id of a helper that died unnoticed may be
// another process's by now.
static bool is_unreaped(const struct helper_process *process)
{
    struct pollfd end = {process->socket, .events = 0};
    struct process_stat stat;
    return poll(&end, 1, 0) == 0 || (procfs_stat(process->pid, &stat) && stat.parent == getpid() &&
                                     text_equal(stat.name, HELPER_NAME));
}

int helper_process_stop(struct helper_process *process)
{
    int status = 0;
    bool is_ending = is_unreaped(process) && kill(process->pid, SIGKILL) == 0;
    while (waitpid(process->pid, &status, is_ending ? 0 : WNOHANG) < 0 && errno == EINTR)
        continue;
    close(process->socket);
    *process = (struct helper_process){0};
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void helper_process_set_patience(const struct helper_process *process, int64_t patience_ns)
{
    struct timeval patience = {patience_ns / SECOND, patience_ns % SECOND / MICROSECOND};
    setsockopt(process->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

bool helper_process_send(const struct helper_process *process, const void *message, size_t size)
{
    return send(process->socket, message, size, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

enum reception helper_process_receive(const struct helper_process *process, bool waits,
                                      struct helper_message *message)
{
    ssize_t size;
    do
        size = recv(process->socket, message, sizeof *message, waits ? 0 : MSG_DONTWAIT);
    while (size < 0 && errno == EINTR);
    if (size < 0 && errno == EAGAIN)
        return RECEIVED_NOTHING;
    size_t count = message->kind == MESSAGE_FRAMES ? message->walk.count : 0;
    return count <= MAX_NATIVE_FRAMES && size == (ssize_t)helper_message_size(count) ? RECEIVED
                                                                                     : RECEIVED_END;
}
