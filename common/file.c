#include "common/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool file_read_all(int fd, size_t limit, struct buffer *contents)
{
    uint8_t block[4096];
    ssize_t got;
    buffer_truncate(contents, 0);
    while ((got = read(fd, block, MIN(sizeof block, limit - contents->size))) > 0)
        buffer_append(contents, block, got);
    return got == 0;
}

bool file_read(const char *path, size_t limit, struct buffer *contents)
{
    buffer_truncate(contents, 0);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_read = file_read_all(fd, limit, contents);
    int cause = errno;
    close(fd);
    errno = cause;
    return is_read;
}

int file_open_regular(int folder_fd, const char *path)
{
    struct stat status;
    char same[32];
    int handle = openat(folder_fd, path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -1;
    snprintf(same, sizeof same, "/proc/self/fd/%d", handle);
    int fd = fstat(handle, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(same, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    close(handle);
    return fd;
}

// glibc wraps the call only from 2.27, and Linux has it from 3.17.
int file_create_in_memory(const char *purpose)
{
    char path[] = "/dev/shm/profcoord-XXXXXX";
    int fd = (int)syscall(SYS_memfd_create, purpose, MFD_CLOEXEC);
    if (fd < 0 && errno == ENOSYS && (fd = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    return fd;
}

bool folder_create(const char *path, struct error *error)
{
    char partial[PATH_MAX];
    if (!path_join(path, "", partial, error))
        return false;
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        if (mkdir(partial, 0700) != 0 && errno != EEXIST)
            return FAIL(error, "cannot create the folder %s: %m", path);
        *slash = '/';
    }
    // The trailing slash makes this fail on anything but a folder.
    return access(partial, W_OK | X_OK) == 0 ||
           FAIL(error, "cannot write to the folder %s: %m", path);
}

bool folder_claim(const char *path, struct error *error)
{
    if (!folder_create(path, error))
        return false;
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL(error, "cannot read the folder %s: %m", path);
    const struct dirent *entry;
    while ((entry = readdir(folder)) && (!entry->d_name[strspn(entry->d_name, ".")] ||
                                         strcmp(entry->d_name, "lost+found") == 0)) {
    }
    bool is_empty =
        !entry ||
        FAIL(error,
             "%s holds other files, such as %.100s; choose a new or empty folder for the run", path,
             entry->d_name);
    struct stat status;
    // /tmp may be empty too, and is everybody's.
    if (is_empty && fstat(dirfd(folder), &status) == 0 && !(status.st_mode & S_ISVTX))
        fchmod(dirfd(folder), status.st_mode & (S_ISGID | S_IRWXU));
    closedir(folder);
    return is_empty;
}

bool path_join(const char *folder, const char *name, char path[PATH_MAX], struct error *error)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ||
           FAIL(error, "the path %.80s... is too long", folder);
}

void path_beside_program(const char *name, char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
    path[MAX(length, 0)] = 0;
    size_t folder = path_basename(path) - path;
    snprintf(path + folder, PATH_MAX - folder, "%s", name);
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *const *_Atomic unfinished_files; // a signal handler can have no other context

static void remove_and_end(int number)
{
    for (const char *const *path = unfinished_files; path && *path; path++)
        unlink(*path);
    raise(number);
}

void files_remove_if_interrupted(const char *const *paths)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    const struct sigaction removing = {.sa_handler = remove_and_end, .sa_flags = SA_RESETHAND};
    unfinished_files = paths;
    struct sigaction action;
    for (size_t i = 0; paths && i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(numbers[i], &removing, NULL);
}

bool output_open(const char *path, struct output *output, struct error *error)
{
    *output = (struct output){.path = path};
    struct stat existing;
    if (!path || strcmp(path, "-") == 0) {
        *output = (struct output){.stream = stdout, .path = "standard output"};
    } else if (lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode)) {
        output->stream = fopen(path, "we");
    } else {
        snprintf(output->temporary, sizeof output->temporary, "%s.XXXXXX", path);
        output->unfinished[0] = output->temporary;
        files_remove_if_interrupted(output->unfinished);
        int fd = mkostemp(output->temporary, O_CLOEXEC);
        if (!(output->stream = fd < 0 ? NULL : fdopen(fd, "w")))
            files_remove_if_interrupted(NULL);
    }
    return output->stream || FAIL(error, "cannot write %s: %m", path);
}

bool output_close(struct output *output, bool whole, struct error *error)
{
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (output->stream != stdout && fclose(output->stream) != 0)
        written = false;
    if (whole && written && output->temporary[0])
        written = rename(output->temporary, output->path) == 0;
    if (whole && !written)
        error_format(error, "cannot write %s: %m", output->path);
    if (!(whole && written) && output->temporary[0])
        unlink(output->temporary);
    files_remove_if_interrupted(NULL);
    return whole && written;
}
