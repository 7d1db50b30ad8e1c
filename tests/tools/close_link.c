// Opens a server and a client, and closes both after a random time, once in each of many processes.
// Other threads often pause before they take a lock, as if preempted, which makes races common.
//
// usage: close_link ROUNDS ADDRESS [CERTIFICATE KEY AUTHORITIES]
#include "common/log.h"
#include "link/client.h"
#include "link/loop.h"
#include "link/server.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_ONCE 8
#define PATIENCE_S 60

static _Atomic bool is_dawdling;

static unsigned random_below(unsigned limit)
{
    unsigned bits;
    return getrandom(&bits, sizeof bits, 0) > 0 ? bits % limit : 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's is reserved
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static _Thread_local int (*real_lock)(pthread_mutex_t *);
    if (!real_lock)
        *(void **)&real_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    if (is_dawdling && random_below(gettid() == getpid() ? 16 : 4) == 0)
        usleep(random_below(2000));
    return real_lock(mutex);
}

static void ignore_connected(void *context)
{
    (void)context;
}

static void ignore_ended(void *context, enum ending ending, const struct error *cause)
{
    (void)context, (void)ending, (void)cause;
}

static void ignore_denied(void *context, const char *cause)
{
    (void)context, (void)cause;
}

static void ignore_disconnected(void *context, connection_id connection)
{
    (void)context, (void)connection;
}

static void stop_loop(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static void run_for(uv_timer_t *timer, uint64_t ms)
{
    uv_update_time(timer->loop);
    uv_timer_start(timer, stop_loop, ms, 0);
    uv_run(timer->loop, UV_RUN_DEFAULT);
}

static int open_and_close(const char *address, struct tls_files files)
{
    alarm(PATIENCE_S);
    uv_loop_t loop;
    uv_loop_init(&loop);
    uv_timer_t timer;
    uv_timer_init(&loop, &timer);
    struct token token;
    token_generate(&token);

    struct error error;
    struct endpoint endpoint = {.tls = files};
    struct server *server;
    struct server_events serving = {.denied = ignore_denied, .disconnected = ignore_disconnected};
    if (!endpoint_parse(address, true, &endpoint, &error) ||
        !server_create(&loop, &endpoint, &token, serving, &server, &error))
        return log_failure(&error, EXIT_FAILED);
    run_for(&timer, 1);

    is_dawdling = true;
    struct client *client;
    struct client_events calling = {.connected = ignore_connected, .ended = ignore_ended};
    if (!client_create(&loop, &endpoint, &token, calling, &client, &error))
        return log_failure(&error, EXIT_FAILED);
    run_for(&timer, random_below(1 << random_below(9)));
    bool is_client_first = random_below(4);
    client_destroy(is_client_first ? client : NULL);
    server_destroy(server);
    client_destroy(is_client_first ? NULL : client);
    loop_finish(&loop);
    usleep(10000); // for threads that still hold what was freed
    is_dawdling = false;
    return EXIT_DONE;
}

int main(int count, char **words)
{
    if (count != 3 && count != 6)
        return EXIT_USAGE;
    struct tls_files files = {0};
    if (count == 6)
        files = (struct tls_files){words[3], words[4], words[5]};
    long rounds = strtol(words[1], NULL, 10), passed = 0;
    for (long i = 0; i < rounds + AT_ONCE; i++) {
        int status;
        if (i >= AT_ONCE && wait(&status) > 0)
            passed += status == 0;
        if (i < rounds && fork() == 0)
            return open_and_close(words[2], files);
    }
    if (passed < rounds)
        log_line("%ld of %ld rounds failed", rounds - passed, rounds);
    return passed < rounds ? EXIT_FAILED : EXIT_DONE;
}
