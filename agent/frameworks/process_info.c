#include "frameworks/process_info.h"

#include "common/redact.h"
#include "common/text.h"

#include <string.h>

#define MAX_VALUE_SIZE 128

void process_info_set_title(struct process_info *info, const char *title)
{
    struct buffer kept = {0};
    redact_name(title, &kept);
    text_copy_printable(info->title, sizeof info->title, buffer_text(&kept));
    buffer_fini(&kept);
}

bool process_info_set_label(struct process_info *info, const char *key, const char *value,
                            size_t length)
{
    // Masked before it is cut, which could part a password from its at sign.
    char *whole = duplicate(value, strnlen(value, length));
    struct buffer kept = {0};
    redact_name(whole, &kept);
    buffer_truncate(&kept, MIN(kept.size, MAX_VALUE_SIZE - 1));
    struct label known;
    bool is_news = kept.size &&
                   !(labels_find(info->labels.text, key, &known) &&
                     text_equal(known.value, buffer_text(&kept))) &&
                   labels_set(&info->labels, key, buffer_text(&kept));
    buffer_fini(&kept);
    free(whole);
    return is_news;
}
