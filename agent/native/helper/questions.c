#include "native/helper/questions.h"

#include "common/map.h"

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
    questions->is_too_late = questions->is_too_late ||
                             write(HELPER_SOCKET, &message, helper_message_size(0)) <= 0 ||
                             read(HELPER_SOCKET, answer, sizeof *answer) <= 0 ||
                             answer->outcome == ANSWER_TOO_LATE;
    bool is_found = !questions->is_too_late && answer->outcome == ANSWER_FOUND;
    questions->unanswered += !is_found;
    return is_found;
}

bool questions_find_library(struct questions *questions, remote_address code,
                            struct library_extent *library)
{
    struct answer answer;
    if (code < PAGE_BYTES || !ask(questions, MESSAGE_WHICH_LIBRARY, (struct question){code, 0}, &answer))
        return false;
    *library = answer.library;
    return true;
}

bool questions_read_word(struct questions *questions, remote_address code, remote_address address,
                         uint64_t *word)
{
    remote_address start = address - address % PAGE_BYTES;
    struct cached_page *page = &questions->pages[hash_mix(questions->space, start) % CACHED_PAGES];
    if (page->space != questions->space || page->address != start) {
        struct answer answer;
        if (!ask(questions, MESSAGE_READ_PAGE, (struct question){code, start}, &answer))
            return false;
        page->space = questions->space;
        page->address = start;
        memcpy(page->words, answer.page, PAGE_BYTES);
    }
    *word = page->words[address % PAGE_BYTES / sizeof *word];
    return true;
}
