#include "proto/operation.h"

#include "common/array.h"

typedef ARRAY(struct operation *) operations;

struct mailbox {
    uv_async_t bell;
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
    uv_mutex_unlock(&mailbox->lock);
    uv_async_send(&mailbox->bell);
}

static void on_bell(uv_async_t *bell)
{
    struct mailbox *mailbox = bell->data;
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
    struct mailbox *mailbox = NEW(struct mailbox);
    uv_mutex_init(&mailbox->lock);
    uv_async_init(loop, &mailbox->bell, on_bell);
    mailbox->bell.data = mailbox;
    return mailbox;
}

static void free_mailbox(uv_handle_t *bell)
{
    struct mailbox *mailbox = bell->data;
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

void operation_fini(struct operation *operation)
{
    nng_aio_stop(operation->aio); // waits for post()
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
    nng_aio_stop(operation->aio);
    if (operation->is_pending && nng_aio_result(operation->aio) == 0)
        nng_stream_free(nng_aio_get_output(operation->aio, 0));
    operation_fini(operation);
}
