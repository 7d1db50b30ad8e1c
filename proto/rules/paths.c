#include "rules/paths.h"

#include "common/map.h"
#include "common/text.h"

#include <string.h>

#define FROZEN "<frozen "

const char *path_shorten(const char *path)
{
    const char *start = path + strlen(path);
    for (int slashes = 0; start > path; start--)
        if (start[-1] == '/' && ++slashes == 2)
            break;
    return start;
}

// Such as <string>, or <attrs generated init>. What a user typed, such as <stdin>, is theirs.
static bool is_generated(const char *path)
{
    static const char *const marks[] = {"<string>", "generated", " internals>", "<decorator-gen",
                                        "> compilation"};
    for (size_t i = 0; *path == '<' && i < COUNT_OF(marks); i++)
        if (strstr(path, marks[i]))
            return true;
    return false;
}

// Moves `*path` to within its library.
static enum origin find_library(const char **path)
{
    const char *packages = strstr(*path, "-packages/"), *standard = strstr(*path, "/python3.");
    const char *archive = strstr(*path, ".zip/"), *folder = strstr(*path, "/python/lib/");
    if (archive && (packages || (folder && folder < archive))) {
        *path = archive + strlen(".zip/");
        return ORIGIN_PACKAGE;
    }
    if (packages) {
        *path = packages + strlen("-packages/");
        return ORIGIN_PACKAGE;
    }
    if (standard && (standard = strchr(standard + 1, '/'))) {
        *path = standard + 1;
        return ORIGIN_STANDARD;
    }
    if (text_starts_with(*path, FROZEN)) {
        *path += strlen(FROZEN);
        return ORIGIN_STANDARD;
    }
    bool is_launcher =
        text_starts_with(path_shorten(*path), "bin/") && !text_ends_with(*path, ".py");
    return is_launcher ? ORIGIN_NONE : is_generated(*path) ? ORIGIN_STRING : ORIGIN_USER;
}

// By whole names, so that `ray` is not the start of `raytracer`.
static bool starts_path(const char *path, const char *start)
{
    size_t length = strlen(start);
    return *path == *start && strncmp(path, start, length) == 0 &&
           (start[length - 1] == '/' || strchr("/.>", path[length]));
}

static bool applies(const struct path_rule *rule, const char *path, bool is_in_a_library)
{
    if (is_in_a_library)
        return starts_path(path, rule->start);
    for (; rule->is_users && path; path = strchr(path, '/'))
        if (starts_path(path += *path == '/', rule->start))
            return true;
    return false;
}

// PyInstaller leaves each file only the name by which it is imported. A script may well be run as
// ray/job.py, but not under the name of a common library.
static bool is_frozen_library(const struct rulebook *book, const char *path)
{
    array_each(rule, &book->paths)
        if (!rule->framework && !rule->is_users && starts_path(path, rule->start))
            return true;
    return false;
}

static enum origin find_origin(const struct rulebook *book, const char **path)
{
    enum origin origin = find_library(path);
    return origin == ORIGIN_USER && is_frozen_library(book, *path) ? ORIGIN_STANDARD : origin;
}

struct code_class code_classify(const struct rulebook *book, const char *path, const char *function)
{
    enum origin origin = find_origin(book, &path);
    bool is_in_a_library = origin == ORIGIN_STANDARD || origin == ORIGIN_PACKAGE;
    struct code_class class = {.origin = origin};
    class.package = is_in_a_library ? hash_bytes(0, path, strcspn(path, "/")) : 0;
    const char *dot = strrchr(function, '.');
    // A later rule overrides an earlier one, and so a user's overrides ours.
    array_each(rule, &book->paths) {
        if (!applies(rule, path, is_in_a_library) ||
            (rule->function && !text_equal(dot ? dot + 1 : function, rule->function)))
            continue;
        class.framework = rule->framework ? rule->framework : class.framework;
        class.activity = rule->activity ? rule->activity : class.activity;
        class.phase = rule->kind == PATH_PHASE ? rule->phase : class.phase;
        class.waits_for_gpu |= rule->kind == PATH_GPU_WAIT;
        class.runs_an_event_loop |= rule->kind == PATH_EVENT_LOOP;
        class.serves |= rule->kind == PATH_SERVER;
        class.origin = rule->kind == PATH_PLUMBING ? ORIGIN_PLUMBING
                       : rule->kind == PATH_WORK   ? origin
                       : rule->kind == PATH_OWN    ? ORIGIN_USER
                                                   : class.origin;
    }
    return class;
}

void path_append_package(const struct rulebook *book, const char *path, struct buffer *name)
{
    bool is_own = code_classify(book, path, "").origin == ORIGIN_USER;
    enum origin origin = find_origin(book, &path);
    if (is_own || origin == ORIGIN_USER || origin <= ORIGIN_STRING)
        buffer_append_text(name, "[own code]");
    else
        buffer_append(name, path, strcspn(path, "/.>"));
}
