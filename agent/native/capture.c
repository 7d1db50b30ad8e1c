#include "native/capture.h"

void capture_copy_stack(struct capture *capture, struct memory *memory)
{
    // Page by page, since we do not know where the stack ends.
    struct region pages[CAPTURE_SIZE / PAGE_BYTES + 2];
    size_t count = 0;
    for (size_t offset = 0; offset < CAPTURE_SIZE; offset += pages[count++].size) {
        remote_address address = capture->registers[REGISTER_SP] + offset;
        pages[count] =
            (struct region){address, MIN(PAGE_BYTES - address % PAGE_BYTES, CAPTURE_SIZE - offset),
                            capture->stack + offset};
    }
    capture->size = 0;
    for (size_t i = memory->gather(memory, pages, count); i-- > 0;)
        capture->size += pages[i].size;
}

bool capture_read_word(const struct capture *capture, remote_address address, uint64_t *word)
{
    struct view copy = capture_view(capture, address, address + sizeof *word);
    *word = view_word(copy, 0);
    return copy.size == sizeof *word;
}

struct view capture_view(const struct capture *capture, remote_address start, remote_address end)
{
    struct view view = view_from((struct view){capture->stack, capture->size},
                                 start - capture->registers[REGISTER_SP]);
    view.size = MIN(view.size, end - start);
    return view;
}
