#include "native/helper/questions.h"

void questions_begin(struct questions *questions, uint64_t space)
{
    questions->space = space;
    questions->is_too_late = false;
}

static bool ask(struct questions *questions, enum message_kind kind, struct question question,
                struct answer *answer)
{
    static struct helper_message message; // too large to clear each time
    message.kind = kind;
    message.question = question;
    questions->is_too_late =
        questions->is_too_late || write(HELPER_SOCKET, &message, helper_message_size(0)) <= 0 ||
        read(HELPER_SOCKET, answer, sizeof *answer) <= 0 || answer->outcome == ANSWER_TOO_LATE;
    bool is_found = !questions->is_too_late && answer->outcome == ANSWER_FOUND;
    questions->unanswered += !is_found;
    return is_found;
}

bool questions_find_library(struct questions *questions, remote_address code,
                            struct library_extent *library)
{
    struct answer answer;
    if (code < PAGE_BYTES ||
        !ask(questions, MESSAGE_WHICH_LIBRARY, (struct question){code, 0}, &answer))
        return false;
    *library = answer.library;
    return true;
}

uint8_t *questions_find_copy(struct questions *questions, remote_address code,
                             remote_address address)
{
    remote_address start = address - address % PAGE_BYTES;
    uint64_t key = hash_mix(questions->space, start);
    struct cached_page *page = map_get_pointer(&questions->by_address, key);
    if (!page || page->space != questions->space || page->address != start) {
        struct answer answer;
        if (!ask(questions, MESSAGE_READ_PAGE, (struct question){code, start}, &answer))
            return NULL;
        page = &questions->pages[questions->pages_read++ % CACHED_PAGES];
        map_remove(&questions->by_address, hash_mix(page->space, page->address));
        map_put_pointer(&questions->by_address, key, page);
        page->space = questions->space;
        page->address = start;
        memcpy(page->bytes, answer.page, PAGE_BYTES);
    }
    return page->bytes + address % PAGE_BYTES;
}
