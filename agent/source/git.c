#include "source/git.h"

#include "common/file.h"
#include "common/text.h"

#include <string.h>
#include <unistd.h>

#define MAX_REFS_SIZE (4 * MIB)

// Trimmed; empty if it cannot be read.
static char *read_text(const struct as_target *as_target, const char *folder, const char *name,
                       struct buffer *text)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open_as_target(as_target, path, "");
    if (fd < 0 || !file_read_all(fd, MAX_REFS_SIZE, text))
        buffer_truncate(text, 0);
    if (fd >= 0)
        close(fd);
    buffer_append_text(text, " ");
    return text_trim((char *)text->bytes);
}

static struct commit parse_commit(const char *text)
{
    struct commit commit = {0};
    size_t size = strspn(text, "0123456789abcdef");
    if (size == 40 || size == 64)
        memcpy(commit.text, text, size);
    return commit;
}

static void go_to(char folder[PATH_MAX], const char *path)
{
    size_t kept = *path == '/' ? 0 : strlen(folder);
    snprintf(folder + kept, PATH_MAX - kept, "/%s", path);
}

// A work tree's own folder has its HEAD, and names the one that has the branches.
static struct commit read_head(const struct as_target *as_target, char folder[PATH_MAX],
                               struct buffer *text)
{
    char branch[256], line_end[sizeof branch + 2];
    const char *head = read_text(as_target, folder, "HEAD", text);
    if (sscanf(head, "ref: %255s", branch) != 1 || !text_starts_with(branch, "refs/") ||
        strstr(branch, ".."))
        return parse_commit(head);
    const char *common = read_text(as_target, folder, "commondir", text);
    if (*common)
        go_to(folder, common);
    struct commit commit = parse_commit(read_text(as_target, folder, branch, text));
    if (*commit.text)
        return commit;
    char *rest = NULL;
    snprintf(line_end, sizeof line_end, " %s", branch);
    for (char *line = read_text(as_target, folder, "packed-refs", text);
         (line = strtok_r(line, "\n", &rest)); line = NULL)
        if (text_ends_with(line, line_end))
            return parse_commit(line);
    return commit;
}

struct commit git_find_commit(const struct as_target *as_target, const char *path)
{
    char folder[PATH_MAX];
    struct buffer text = {0};
    struct commit commit = {0};
    snprintf(folder, sizeof folder, "%s", path);
    // An environment inside a work tree is no part of it.
    for (char *slash; !strstr(path, "/lib/python") && (slash = strrchr(folder, '/'));) {
        *slash = 0;
        bool is_repository = *read_text(as_target, folder, ".git/HEAD", &text);
        const char *pointer =
            is_repository ? "gitdir: .git" : read_text(as_target, folder, ".git", &text);
        if (text_starts_with(pointer, "gitdir: ")) {
            go_to(folder, pointer + strlen("gitdir: "));
            commit = read_head(as_target, folder, &text);
            break;
        }
    }
    buffer_fini(&text);
    return commit;
}
