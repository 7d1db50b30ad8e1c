#include "proto/loop.h"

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
    for (int i = 0; i < 2; i++) {
        uv_signal_init(loop, &handles[i]);
        handles[i].data = data;
        uv_signal_start(&handles[i], callback, i ? SIGTERM : SIGINT);
    }
}

struct rlimit raise_file_limit(void)
{
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before.rlim_max, before.rlim_max});
    return before;
}
