#include "link/operation.h"

#include "common/array.h"

#include <sys/eventfd.h>
#include <unistd.h>

typedef ARRAY(struct operation *) operations;

struct mailbox {
    // With uv_async_t, a loop that preempts the sender spins until that has run again.
    int bell_fd;
    uv_poll_t bell;
    uv_mutex_t lock;
    operations ended; // nng's threads add to these
    operations taken;
};

static void post(void *context)
{
    struct operation *operation = context;
    struct mailbox *mailbox = operation->mailbox;
    uv_mutex_lock(&mailbox->lock);
    array_push(&mailbox->ended, operation);
    bool is_first = mailbox->ended.count == 1;
    uv_mutex_unlock(&mailbox->lock);
    if (is_first)
        eventfd_write(mailbox->bell_fd, 1);
}

static void on_bell(uv_poll_t *bell, int status, int events)
{
    (void)status, (void)events;
    struct mailbox *mailbox = bell->data;
    eventfd_read(mailbox->bell_fd, &(eventfd_t){0});
    uv_mutex_lock(&mailbox->lock);
    operations ended = mailbox->ended;
    mailbox->ended = mailbox->taken;
    uv_mutex_unlock(&mailbox->lock);
    array_each(each, &ended) {
        struct operation *operation = *each;
        operation->is_pending = false;
        operation->ended(operation->context, nng_aio_result(operation->aio));
    }
    ended.count = 0;
    mailbox->taken = ended;
}

struct mailbox *mailbox_create(uv_loop_t *loop)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return NULL;
    struct mailbox *mailbox = NEW(struct mailbox);
    mailbox->bell_fd = fd;
    uv_mutex_init(&mailbox->lock);
    uv_poll_init(loop, &mailbox->bell, fd);
    uv_poll_start(&mailbox->bell, UV_READABLE, on_bell);
    mailbox->bell.data = mailbox;
    return mailbox;
}

static void free_mailbox(uv_handle_t *bell)
{
    struct mailbox *mailbox = bell->data;
    close(mailbox->bell_fd);
    uv_mutex_destroy(&mailbox->lock);
    array_fini(&mailbox->ended);
    array_fini(&mailbox->taken);
    free(mailbox);
}

void mailbox_destroy(struct mailbox *mailbox)
{
    uv_close((uv_handle_t *)&mailbox->bell, free_mailbox);
}

void operation_init(struct operation *operation, struct mailbox *mailbox,
                    void (*ended)(void *context, int status), void *context)
{
    *operation = (struct operation){.mailbox = mailbox, .ended = ended, .context = context};
    if (nng_aio_alloc(&operation->aio, post, operation) != 0)
        abort(); // out of memory
}

// In nng 1.11, nng_aio_stop() does not wait for an operation that another thread is just ending.
void operation_fini(struct operation *operation)
{
    nng_aio_wait(operation->aio); // and for post()
    nng_aio_free(operation->aio);
}

nng_aio *operation_begin(struct operation *operation, void *bytes, size_t size)
{
    operation->is_pending = true;
    if (bytes)
        nng_aio_set_iov(operation->aio, 1, &(nng_iov){bytes, size});
    return operation->aio;
}

void operation_abandon_stream(struct operation *operation)
{
    nng_aio_wait(operation->aio);
    if (operation->is_pending && nng_aio_result(operation->aio) == 0)
        nng_stream_free(nng_aio_get_output(operation->aio, 0));
    operation_fini(operation);
}
