#include "model/labels.h"

#include "common/redact.h"
#include "common/text.h"

#include <string.h>

static const char separator[] = {LABEL_SEPARATOR, 0};

bool labels_next(const char **cursor, struct label *label)
{
    const char *pair = *cursor;
    int size = (int)strcspn(pair, separator), key_size = MIN((int)strcspn(pair, "="), size);
    int value_at = MIN(key_size + 1, size);
    snprintf(label->key, sizeof label->key, "%.*s", key_size, pair);
    snprintf(label->value, sizeof label->value, "%.*s", size - value_at, pair + value_at);
    text_make_valid(label->key); // a cut may fall inside a character
    text_make_valid(label->value);
    *cursor += size + (pair[size] != 0);
    return *pair;
}

bool labels_find(const char *labels, const char *key, struct label *label)
{
    while (labels_next(&labels, label))
        if (text_equal(label->key, key))
            return true;
    return false;
}

static bool add(struct labels *labels, const char *key, const char *value)
{
    size_t used = strlen(labels->text), size = strlen(key) + 1 + strlen(value);
    if (used + size + sizeof separator > sizeof labels->text)
        return false;
    char *pair = labels->text + used;
    snprintf(pair, size + 1, "%s=%s", key, value);
    for (char *stray; (stray = strchr(pair, LABEL_SEPARATOR));)
        *stray = ' ';
    text_make_valid(pair);
    memcpy(pair + size, separator, sizeof separator);
    return true;
}

bool labels_find_rank(const char *labels, struct label *label)
{
    static const char *const keys[] = {"rank", "torch.rank", "torch.local_rank", "slurm.rank"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (labels_find(labels, keys[i], label))
            return true;
    return false;
}

bool labels_set(struct labels *labels, const char *key, const char *value)
{
    struct labels changed = {0};
    struct label label;
    bool fits = true, was_there = false;
    for (const char *cursor = labels->text; labels_next(&cursor, &label);) {
        was_there |= text_equal(label.key, key);
        fits &= add(&changed, label.key, text_equal(label.key, key) ? value : label.value);
    }
    if (!fits || (!was_there && !add(&changed, key, value)))
        return false;
    *labels = changed;
    return true;
}

struct labels labels_without_hidden(const char *labels)
{
    struct labels shown = {0};
    for (struct label label; labels_next(&labels, &label);)
        if (*label.key != HIDDEN_LABEL_MARK)
            labels_set(&shown, label.key, label.value);
    return shown;
}

void labels_set_all(struct labels *labels, const char *others)
{
    for (struct label label; labels_next(&others, &label);)
        labels_set(labels, label.key, label.value);
}

bool labels_parse(const text_list *pairs, struct labels *labels, struct error *error)
{
    array_each(pair, pairs) {
        struct label label;
        const char *equals = strchr(*pair, '=');
        size_t key_size = equals ? (size_t)(equals - *pair) : 0;
        snprintf(label.key, sizeof label.key, "%.*s", (int)key_size, *pair);
        if (!equals || !*text_trim(label.key) || key_size >= sizeof label.key)
            return FAIL(error, "--label '%.100s' is not KEY=VALUE with a key of 1 to %zu bytes",
                        *pair, sizeof label.key - 1);
        snprintf(label.value, sizeof label.value, "%s", equals + 1);
        struct buffer value = {0};
        redact_setting(text_trim(label.key), text_trim(label.value), &value);
        bool fits = labels_set(labels, text_trim(label.key), buffer_text(&value));
        buffer_fini(&value);
        if (!fits || strlen(labels->text) > MAX_USER_LABELS_SIZE)
            return FAIL(error, "the labels may have at most %d bytes in all", MAX_USER_LABELS_SIZE);
    }
    return true;
}
