// What goes to the coordinator with the next batch, beside its samples. Zeroed is empty.
#pragma once

#include "common/intern.h"
#include "wire/link.pb-c.h"
#include "wire/message.h"

#define LARGE_BATCH_SIZE (2 * MIB)

struct attachments {
    ARRAY(Wire__Death *) deaths;
    ARRAY(Wire__Census *) censuses;
    ARRAY(char *) notices;
    ARRAY(Wire__Source *) sources;
    struct arena arena;    // holds those four
    struct intern noticed; // lately; the owner frees it
};

void attachments_clear(struct attachments *attachments);
bool attachments_has_room_for_sources(const struct attachments *attachments, size_t count);

// These copy it.
void attachments_add_source(struct attachments *attachments, const Wire__Source *source);
void attachments_add_death(struct attachments *attachments, const Wire__Death *death);
void attachments_add_census(struct attachments *attachments, const Wire__Census *census);

// Says once a day, in the log and the recording, what the node cannot see.
void attachments_notice(struct attachments *attachments, const char *format, ...) PRINTF_LIKE(2);
