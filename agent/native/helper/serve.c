#include "native/helper/serve.h"

#include "common/text.h"
#include "native/helper/confine.h"
#include "native/helper/walk.h"

#include <errno.h>
#include <sys/mman.h>

static bool tell(const struct helper_message *message, size_t frame_count)
{
    return write(HELPER_SOCKET, message, helper_message_size(frame_count)) > 0;
}

_Noreturn static void serve(void)
{
    struct helper_message *message = NEW(struct helper_message);
    const struct capture *capture =
        mmap(NULL, sizeof *capture, PROT_READ, MAP_SHARED, HELPER_CAPTURE_FILE, 0);
    struct rules *rules = NEW(struct rules);
    bool is_ready =
        capture != MAP_FAILED && accessors_init(&rules->accessors) && confine(HELPER_SOCKET);
    message->failure = is_ready ? 0 : errno;
    bool is_serving = tell(message, 0) && is_ready;

    message->kind = MESSAGE_FRAMES;
    for (struct request request;
         is_serving && read(HELPER_SOCKET, &request, sizeof request) == sizeof request;) {
        rules_begin(rules, request.space, capture);
        walk_stack(rules, capture, &message->walk);
        is_serving = tell(message, message->walk.count);
    }
    _exit(EXIT_DONE);
}

void helper_serve_if_asked(char **argv)
{
    if (argv[0] && text_equal(argv[0], HELPER_NAME))
        serve();
}
