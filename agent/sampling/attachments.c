#include "sampling/attachments.h"

#include "common/log.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_NOTICED 256 // some name a process

void attachments_clear(struct attachments *attachments)
{
    array_fini(&attachments->deaths);
    array_fini(&attachments->censuses);
    array_fini(&attachments->notices);
    array_fini(&attachments->sources);
    arena_fini(&attachments->arena);
}

bool attachments_has_room_for_sources(const struct attachments *attachments, size_t count)
{
    return attachments->sources.count + count <= MAX_EXCERPTS &&
           attachments->arena.size < LARGE_BATCH_SIZE;
}

void attachments_add_death(struct attachments *attachments, const Wire__Death *death)
{
    Wire__Death *copy = message_copy(&death->base, &attachments->arena);
    if (copy)
        array_push(&attachments->deaths, copy);
}

void attachments_add_census(struct attachments *attachments, const Wire__Census *census)
{
    Wire__Census *copy = message_copy(&census->base, &attachments->arena);
    if (copy)
        array_push(&attachments->censuses, copy);
}

void attachments_add_source(struct attachments *attachments, const Wire__Source *source)
{
    Wire__Source *copy = message_copy(&source->base, &attachments->arena);
    if (copy)
        array_push(&attachments->sources, copy);
}

void attachments_notice(struct attachments *attachments, const char *format, ...)
{
    struct error notice;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notice.text, sizeof notice.text, format, arguments);
    va_end(arguments);
    if (intern_count(&attachments->noticed) == MAX_NOTICED)
        intern_fini(&attachments->noticed);
    uint32_t known = intern_count(&attachments->noticed);
    if (intern_add_text(&attachments->noticed, notice.text) < known)
        return;
    log_line("this node %s", notice.text);
    array_push(&attachments->notices, arena_text(&attachments->arena, notice.text));
}
