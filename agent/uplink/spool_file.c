#include "uplink/spool_file.h"

#include "common/text.h"
#include "wire/message.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAGIC "profagent spool"
#define FORMAT 1

// It is rewritten in place, which needs no room on a full disk. It fits in one sector.
struct header {
    char magic[sizeof MAGIC];
    uint64_t format, checksum;
    struct spool_origin origin;
};
_Static_assert(sizeof(struct header) == 344, "a new layout needs a new FORMAT");

struct record_header {
    uint64_t sequence, segment, size, checksum;
};

static uint64_t checksum(uint64_t first_key, uint64_t second_key, const void *bytes, size_t size)
{
    uint64_t sum, key[] = {first_key, second_key};
    crypto_shorthash((uint8_t *)&sum, bytes, size, (const uint8_t *)key);
    return sum;
}

static bool is_written(ssize_t written, size_t size)
{
    if (written >= 0 && (size_t)written < size)
        errno = ENOSPC;
    return written == (ssize_t)size;
}

bool spool_file_put_origin(struct spool_file *file, const struct spool_origin *origin)
{
    struct header header = {MAGIC, FORMAT, checksum(0, 0, origin, sizeof *origin), *origin};
    return is_written(pwrite(file->fd, &header, sizeof header, 0), sizeof header);
}

struct spool_file *spool_file_create(const char *folder, const struct spool_origin *origin,
                                     bool is_named)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SPOOL_FILE_PREFIX "%016" PRIx64 "-XXXXXX" SPOOL_FILE_SUFFIX,
             folder, origin->node);
    int fd = mkostemps(path, strlen(SPOOL_FILE_SUFFIX), O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (!is_named)
        unlink(path);
    struct spool_file *file = NEW(struct spool_file);
    *file = (struct spool_file){fd, is_named ? text_duplicate(path) : NULL, sizeof(struct header)};
    // Others leave an empty file alone, so the lock is free.
    if ((!is_named || flock(fd, LOCK_EX | LOCK_NB) == 0) && spool_file_put_origin(file, origin))
        return file;
    int cause = errno;
    spool_file_remove(file);
    errno = cause;
    return NULL;
}

bool spool_file_append(struct spool_file *file, struct spool_record *record, const uint8_t *packed)
{
    struct record_header header = {
        record->sequence, record->segment, record->size,
        checksum(record->sequence, record->segment, packed, record->size)};
    const struct iovec parts[] = {{&header, sizeof header}, {(void *)packed, record->size}};
    size_t size = sizeof header + record->size;
    if (!is_written(pwritev(file->fd, parts, COUNT_OF(parts), file->size), size))
        return false;
    record->offset = file->size;
    file->size += (off_t)size;
    return true;
}

// In a shared folder, anybody could have put a file there, or a link to one of ours.
static bool is_private(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IRWXG | S_IRWXO)) && status->st_nlink <= 1;
}

static enum spool_file_state read_header(int fd, struct spool_origin *origin)
{
    struct header header = {0};
    bool is_whole = pread(fd, &header, sizeof header, 0) == sizeof header;
    bool has_magic = memcmp(header.magic, MAGIC, sizeof MAGIC) == 0;
    if (has_magic && header.format > FORMAT)
        return SPOOL_FILE_FOREIGN;
    if (!is_whole || !has_magic ||
        header.checksum != checksum(0, 0, &header.origin, sizeof header.origin))
        return SPOOL_FILE_DAMAGED;
    *origin = header.origin;
    origin->host[sizeof origin->host - 1] = origin->machine[sizeof origin->machine - 1] =
        origin->boot_id[sizeof origin->boot_id - 1] = 0;
    return SPOOL_FILE_SOUND;
}

static enum spool_file_state lock_and_check(int fd, struct stat *status,
                                            struct spool_origin *origin)
{
    if (fstat(fd, status) != 0 || !is_private(status))
        return SPOOL_FILE_FOREIGN;
    // Its agent may be just creating it, or have just removed it.
    if (!status->st_size || flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, status) != 0 ||
        !status->st_nlink)
        return SPOOL_FILE_IN_USE;
    return read_header(fd, origin);
}

enum spool_file_state spool_file_open(const char *path, struct spool_file **file,
                                      struct spool_origin *origin)
{
    struct stat status;
    *file = NULL;
    if (lstat(path, &status) == 0 && !is_private(&status))
        return SPOOL_FILE_FOREIGN;
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT ? SPOOL_FILE_IN_USE : SPOOL_FILE_FOREIGN;
    enum spool_file_state state = lock_and_check(fd, &status, origin);
    if (state == SPOOL_FILE_SOUND || state == SPOOL_FILE_DAMAGED) {
        *file = NEW(struct spool_file);
        **file = (struct spool_file){fd, text_duplicate(path), status.st_size};
    } else {
        close(fd);
    }
    return state;
}

bool spool_file_next(const struct spool_file *file, struct spool_record *record)
{
    struct record_header header;
    off_t offset = record->offset ? record->offset + (off_t)(sizeof header + record->size)
                                  : (off_t)sizeof(struct header);
    if (pread(file->fd, &header, sizeof header, offset) != sizeof header || !header.size ||
        header.size > MAX_MESSAGE_SIZE)
        return false;
    *record = (struct spool_record){header.sequence, header.segment, header.size, offset};
    return true;
}

const uint8_t *spool_file_read(const struct spool_file *file, const struct spool_record *record,
                               struct arena *arena)
{
    struct record_header header;
    uint8_t *packed = arena_allocate(arena, record->size, 1);
    const struct iovec parts[] = {{&header, sizeof header}, {packed, record->size}};
    bool is_sound =
        preadv(file->fd, parts, COUNT_OF(parts), record->offset) ==
            (ssize_t)(sizeof header + record->size) &&
        header.checksum == checksum(record->sequence, record->segment, packed, record->size);
    return is_sound ? packed : NULL;
}

void spool_file_close(struct spool_file *file)
{
    if (!file)
        return;
    close(file->fd);
    free(file->path);
    free(file);
}

void spool_file_remove(struct spool_file *file)
{
    if (file->path)
        unlink(file->path);
    spool_file_close(file);
}
