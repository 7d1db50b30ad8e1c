#include "facts/task_group.h"

#include "model/sample.h"

#include <ctype.h>
#include <string.h>

#define HASH_LENGTH 32
#define SHORT_HASH_LENGTH 8

static bool is_letter(char c)
{
    return isalpha((unsigned char)c) || c & 0x80;
}

// Of letters, and not what Dask takes for a short hash.
static bool is_word(const char *start, const char *end)
{
    for (const char *at = start; at < end; at++)
        if (!is_letter(*at))
            return false;
    return end > start && !(end - start == SHORT_HASH_LENGTH && *start >= 'a' && *start <= 'f');
}

static const char *find(const char *start, const char *end, char c)
{
    const char *found = memchr(start, c, end - start);
    return found ? found : end;
}

static void strip(const char **start, const char **end, const char *characters)
{
    while (*start < *end && strchr(characters, **start))
        ++*start;
    while (*start < *end && strchr(characters, (*end)[-1]))
        --*end;
}

static void append_dask_prefix(const char *start, struct buffer *group)
{
    const char *end = start + strlen(start), *first = start + strspn(start, "(");
    if (first > start && (*first == '\'' || *first == '"')) // a tuple goes by its first item
        end = find(start = first + 1, end, *first);

    const char *dash = find(start, end, '-'), *head_end = dash;
    if (!is_letter(*start)) {
        head_end = find(start, dash, ',');
        strip(&start, &head_end, "_'()\"");
    }
    if (*start == '<') { // <module.Class object at 0x...>
        head_end = find(++start, head_end, ' ');
        strip(&start, &head_end, ">");
        const char *dot = memrchr(start, '.', head_end - start);
        buffer_append(group, dot ? dot + 1 : start, head_end - (dot ? dot + 1 : start));
        return;
    }
    buffer_append(group, start, head_end - start);
    for (const char *next; dash < end && is_word(dash + 1, next = find(dash + 1, end, '-'));
         dash = next)
        buffer_append(group, dash, next - dash);
    if (!group->size || (group->size == HASH_LENGTH &&
                         strspn(buffer_text(group), "0123456789abcdef") == HASH_LENGTH)) {
        const char *name = group->size ? "data" : "Other";
        buffer_truncate(group, 0);
        buffer_append_text(group, name);
    }
}

// The agent adds " #2" and so on to asyncio tasks that share a name.
static size_t length_without_number(const char *name)
{
    const char *mark = strrchr(name, '#');
    bool is_numbered = mark && mark > name && mark[-1] == ' ' && mark[1] &&
                       !mark[1 + strspn(mark + 1, "0123456789")];
    return is_numbered ? (size_t)(mark - 1 - name) : strlen(name);
}

const char *task_group(const char *name, uint32_t task_source, struct buffer *group)
{
    const char *slash = strchr(name, '/'), *bracket = strrchr(name, '[');
    buffer_truncate(group, 0);
    if ((task_source & ~TASK_SOURCE_HELPER) == TASK_SOURCE_DASK)
        append_dask_prefix(name, group);
    else if ((task_source & ~TASK_SOURCE_HELPER) == TASK_SOURCE_PROCESS && slash) // run/step/task
        buffer_append(group, slash + 1, strcspn(slash + 1, "/"));
    else if ((task_source & ~TASK_SOURCE_HELPER) >= TASK_SOURCE_RULE_ID && bracket)
        buffer_append(group, name, bracket - name);
    else
        buffer_append(group, name,
                      task_source == TASK_SOURCE_ASYNCIO ? length_without_number(name)
                                                         : strlen(name));
    return buffer_text(group);
}
