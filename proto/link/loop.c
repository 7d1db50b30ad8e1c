#include "link/loop.h"

#include <sys/resource.h>

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_finish(uv_loop_t *loop)
{
    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}

void loop_catch_interrupts(uv_loop_t *loop, uv_signal_t handles[2], uv_signal_cb callback,
                           void *data)
{
    sigset_t both;
    sigemptyset(&both);
    for (int i = 0; i < 2; i++) {
        sigaddset(&both, i ? SIGTERM : SIGINT);
        uv_signal_init(loop, &handles[i]);
        handles[i].data = data;
        uv_signal_start(&handles[i], callback, i ? SIGTERM : SIGINT);
    }
    pthread_sigmask(SIG_UNBLOCK, &both, NULL);
}

void loop_catch_children(uv_loop_t *loop, uv_signal_t *handle, uv_signal_cb callback, void *data)
{
    uv_signal_init(loop, handle);
    handle->data = data;
    uv_signal_start(handle, callback, SIGCHLD);
}

void raise_file_limit(void)
{
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before.rlim_max, before.rlim_max});
}
