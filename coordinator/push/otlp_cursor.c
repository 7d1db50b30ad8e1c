#include "push/otlp_cursor.h"

#include "common/file.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_SIZE 128

static bool parse(const char *text, uint64_t *run_id, struct otlp_cursor *cursor)
{
    char *rest;
    *run_id = strtoull(text, &rest, 16);
    cursor->window = text_number_after(rest, " window ");
    cursor->stack = text_number_after(rest, " stack ");
    return cursor->window >= 0 && cursor->stack >= 0 && text_ends_with(rest, "\n");
}

bool otlp_cursor_read(const char *folder, uint64_t run_id, struct otlp_cursor *cursor,
                      struct error *error)
{
    char path[PATH_MAX];
    *cursor = (struct otlp_cursor){0};
    if (!path_join(folder, OTLP_CURSOR_FILE, path, error))
        return false;
    struct buffer text = {0};
    struct otlp_cursor stored;
    uint64_t stored_id;
    bool is_sound;
    if (!file_read(path, MAX_SIZE, &text))
        is_sound = errno == ENOENT || FAIL(error, "cannot read %s: %m", path);
    else if (!(is_sound = parse(buffer_text(&text), &stored_id, &stored)))
        error_format(error, "%s is damaged", path);
    else if (stored_id == run_id)
        *cursor = stored;
    buffer_fini(&text);
    return is_sound;
}

// The new file has a fixed name, so that crashes leave no more than one behind.
bool otlp_cursor_write(const char *folder, uint64_t run_id, struct otlp_cursor cursor,
                       struct error *error)
{
    char path[PATH_MAX], fresh[PATH_MAX];
    if (!path_join(folder, OTLP_CURSOR_FILE, path, error) ||
        !path_join(folder, OTLP_CURSOR_FILE ".new", fresh, error))
        return false;
    int fd = open(fresh, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool is_written = (fd >= 0 &&
                       dprintf(fd, "%016" PRIx64 " window %" PRId64 " stack %" PRId64 "\n", run_id,
                               cursor.window, cursor.stack) > 0 &&
                       fsync(fd) == 0 && rename(fresh, path) == 0) ||
                      FAIL(error, "cannot write %s: %m", path);
    if (fd >= 0)
        close(fd);
    return is_written;
}
