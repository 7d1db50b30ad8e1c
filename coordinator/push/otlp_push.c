#include "push/otlp_push.h"

bool otlp_push_check_url(const char *url, struct error *error)
{
    return FAIL(error, "cannot push to %s yet", url);
}
struct otlp_push *otlp_push_create(uv_loop_t *loop, const char *folder, const char *url)
{
    (void)loop, (void)folder, (void)url;
    return NULL;
}
void otlp_push_destroy(struct otlp_push *push)
{
    (void)push;
}
void otlp_push_run(struct otlp_push *push, int64_t now_ns)
{
    (void)push, (void)now_ns;
}
bool otlp_push_halt(struct otlp_push *push)
{
    (void)push;
    return true;
}
void otlp_push_finish(struct otlp_push *push)
{
    (void)push;
}
struct otlp_push_counts otlp_push_counts(const struct otlp_push *push)
{
    (void)push;
    return (struct otlp_push_counts){0};
}
