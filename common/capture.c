#include "common/capture.h"

#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_MESSAGES_SIZE (64 * KIB)
#define LOOK_INTERVAL_MS 100

static int spawn(const char *const argv[], char *const environment[], int pipes[2][2], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, pipes[0][1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pipes[1][1], STDERR_FILENO);
    int failure = posix_spawn(pid, argv[0], &actions, NULL, (char *const *)argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool collect(struct capture *capture, int pipes[2][2], struct error *error)
{
    struct buffer *buffers[] = {&capture->output, &capture->messages};
    struct pollfd ends[] = {{pipes[0][0], .events = POLLIN}, {pipes[1][0], .events = POLLIN}};
    int64_t deadline_ns = clock_monotonic_ns() + capture->max_ns;
    while (ends[0].fd >= 0 || ends[1].fd >= 0) {
        if (capture->is_cancelled || clock_monotonic_ns() > deadline_ns)
            return FAIL(error, capture->is_cancelled ? "it was cancelled" : "it took too long");
        if (poll(ends, 2, LOOK_INTERVAL_MS) <= 0)
            continue;
        for (int i = 0; i < 2; i++) {
            char bytes[16 * KIB];
            ssize_t size = ends[i].revents ? read(ends[i].fd, bytes, sizeof bytes) : -1;
            if (size > 0)
                buffer_append(buffers[i], bytes, size);
            ends[i].fd = size ? ends[i].fd : -1;
        }
        buffer_truncate(&capture->messages, MIN(capture->messages.size, MAX_MESSAGES_SIZE));
        if (capture->output.size > capture->max_bytes)
            return FAIL(error, "it printed over %zu MiB", capture->max_bytes / MIB);
    }
    return true;
}

bool capture_run(struct capture *capture, const char *const argv[], char *const environment[],
                 struct error *error)
{
    int pipes[2][2] = {{-1, -1}, {-1, -1}}, status = 0;
    pid_t pid = 0;
    int failure = pipe2(pipes[0], O_CLOEXEC) || pipe2(pipes[1], O_CLOEXEC)
                      ? errno
                      : spawn(argv, environment, pipes, &pid);
    for (int i = 0; i < 2; i++)
        close(pipes[i][1]);
    bool is_whole = failure ? FAIL(error, "cannot run %s: %s", argv[0], strerror(failure))
                            : collect(capture, pipes, error);
    if (!failure && !is_whole)
        kill(pid, SIGKILL);
    while (!failure && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    capture->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    for (int i = 0; i < 2; i++)
        close(pipes[i][0]);
    return is_whole;
}

void capture_fini(struct capture *capture)
{
    buffer_fini(&capture->output);
    buffer_fini(&capture->messages);
}
