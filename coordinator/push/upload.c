#include "push/upload.h"

#include "common/file.h"
#include "common/text.h"
#include "export/export.h"
#include "export/summary.h"
#include "push/s3.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUCKET_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

struct destination {
    const char *bucket; // or null for a plain server
    const char *start;  // of each file's key or URL, escaped; empty, or ends with a slash
    const char *query;
    const char *shown; // `start` for people, with no password
};

struct uploader {
    struct arena arena;
    struct destination destination;
    struct exchange exchange;
    struct bucket bucket;
    text_list files;
};

static const char *as_folder(const char *text, size_t length, struct arena *arena)
{
    while (length && text[length - 1] == '/')
        length--;
    return arena_format(arena, "%.*s%s", (int)length, text, length ? "/" : "");
}

static bool parse_s3(const char *rest, struct arena *arena, struct destination *destination,
                     struct error *error)
{
    size_t length = strspn(rest, BUCKET_LETTERS);
    if (!length || (rest[length] && rest[length] != '/'))
        return FAIL(error,
                    "an s3:// URL needs a bucket's name, of letters, digits, dots and dashes");
    const char *key = rest + length + strspn(rest + length, "/"),
               *prefix = as_folder(key, strlen(key), arena);
    const char *whole = arena_format(arena, "/%s", prefix);
    if (strstr(whole, "/./") || strstr(whole, "/../") || strstr(whole, "//"))
        return FAIL(error, "an s3:// URL cannot have '.', '..' or nothing between two slashes");
    destination->bucket = arena_format(arena, "%.*s", (int)length, rest);
    destination->start = escape_for_url(prefix, true, arena);
    destination->shown = arena_format(arena, "s3://%s/%s", destination->bucket, prefix);
    return true;
}

static bool parse_http(const char *url, struct arena *arena, struct destination *destination,
                       struct error *error)
{
    CURLU *parsed = curl_url();
    bool is_sound = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    if (!is_sound)
        return FAIL(error, "the URL to upload to is malformed; write a space as %%20");
    size_t length = strcspn(url, "?#");
    destination->start = as_folder(url, length, arena);
    destination->query = arena_format(arena, "%.*s", (int)strcspn(url + length, "#"), url + length);
    const char *host = strstr(destination->start, "://") + 3,
               *at = memrchr(host, '@', strcspn(host, "/"));
    destination->shown =
        arena_format(arena, "%.*s%s", (int)(host - destination->start), url, at ? at + 1 : host);
    return true;
}

static bool parse_url(const char *url, struct arena *arena, struct destination *destination,
                      struct error *error)
{
    url = text_trim(arena_text(arena, url));
    if (strncasecmp(url, "s3://", 5) == 0)
        return parse_s3(url + 5, arena, destination, error);
    if (strncasecmp(url, "https://", 8) == 0 || strncasecmp(url, "http://", 7) == 0)
        return parse_http(url, arena, destination, error);
    return FAIL(error, "the URL to upload to must start with s3://, https:// or http://");
}

bool upload_check_url(const char *url, struct error *error)
{
    struct arena arena = {0};
    bool is_sound = parse_url(url, &arena, &(struct destination){0}, error);
    arena_fini(&arena);
    return is_sound;
}

// Finish it either way.
static bool uploader_init(struct uploader *uploader, const char *url,
                          struct upload_progress *progress, struct error *error)
{
    *uploader = (struct uploader){.bucket = {&uploader->exchange, .arena = &uploader->arena}};
    exchange_init(&uploader->exchange, progress);
    return parse_url(url, &uploader->arena, &uploader->destination, error) &&
           (!(uploader->bucket.name = uploader->destination.bucket) ||
            bucket_open(&uploader->bucket, error));
}

static void uploader_fini(struct uploader *uploader)
{
    bucket_close(&uploader->bucket);
    exchange_fini(&uploader->exchange);
    array_fini(&uploader->files);
    arena_fini(&uploader->arena);
}

bool upload_check_access(const char *url, struct error *error)
{
    struct uploader uploader;
    bool is_ready = uploader_init(&uploader, url, NULL, error);
    uploader_fini(&uploader);
    return is_ready;
}

static void add_file(struct uploader *uploader, const char *folder, const char *name)
{
    struct stat status;
    if (lstat(arena_format(&uploader->arena, "%s/%s", folder, name), &status) == 0 &&
        S_ISREG(status.st_mode)) {
        array_push(&uploader->files, name);
        uploader->exchange.progress->total_bytes += status.st_size;
    }
}

// The folder may hold the user's own files too. The summary comes last, as the sign that all is
// there.
static void list_files(struct uploader *uploader, const char *folder)
{
    struct arena *arena = &uploader->arena;
    add_file(uploader, folder, RECORDING_FILE);
    add_file(uploader, folder, REPORT_FILE);
    add_file(uploader, folder, TIMELINE_FILE);
    for (int format = 0; format_names[format]; format++)
        add_file(uploader, folder,
                 arena_format(arena, EXPORT_STEM "%s", formats[format].suffixes[0]));
    DIR *split = opendir(arena_format(arena, "%s/" PROCESSES_FOLDER, folder));
    for (const struct dirent *entry; split && (entry = readdir(split));)
        if (format_of_path(entry->d_name) >= 0)
            add_file(uploader, folder, arena_format(arena, PROCESSES_FOLDER "/%s", entry->d_name));
    if (split)
        closedir(split);
    add_file(uploader, folder, SUMMARY_FILE);
}

static const char *type_of(const char *name)
{
    return text_ends_with(name, ".html")   ? "Content-Type: text/html; charset=utf-8"
           : text_ends_with(name, ".json") ? "Content-Type: application/json"
           : text_ends_with(name, ".svg")  ? "Content-Type: image/svg+xml"
                                           : "Content-Type: application/octet-stream";
}

static bool put_on_server(struct uploader *uploader, const struct object *object,
                          struct error *error)
{
    struct arena *arena = &uploader->arena;
    const char *token = environment_text("PROFCOORD_UPLOAD_TOKEN", arena);
    if (!fits_in_header(token))
        return FAIL(error, "PROFCOORD_UPLOAD_TOKEN has a line break in it");
    struct request request = {
        "PUT",
        arena_format(arena, "%s%s", object->path, uploader->destination.query),
        {object->type, token ? arena_format(arena, "Authorization: Bearer %s", token) : NULL},
        object->bytes,
        object->size,
        .counts = true};
    return exchange_perform(&uploader->exchange, &request, error);
}

static bool send_file(struct uploader *uploader, const char *path, const char *run,
                      const char *name, struct error *error)
{
    struct arena *arena = &uploader->arena;
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *bytes = fd < 0 || fstat(fd, &status) != 0
                      ? MAP_FAILED
                      : mmap(NULL, MAX(status.st_size, 1), PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        error_format(error, "cannot read %s: %m", name);
    if (fd >= 0)
        close(fd);
    if (bytes == MAP_FAILED)
        return false;
    struct object object = {arena_format(arena, "%s%s/%s", uploader->destination.start,
                                         escape_for_url(run, false, arena),
                                         escape_for_url(name, true, arena)),
                            type_of(name), status.st_size ? bytes : "", status.st_size};
    bool is_sent = uploader->bucket.name ? bucket_put(&uploader->bucket, &object, error)
                                         : put_on_server(uploader, &object, error);
    munmap(bytes, MAX(status.st_size, 1));
    return is_sent || FAIL(error, "%s: %s", name, error->text);
}

// With its id in its name, no run replaces another.
static const char *name_run(struct uploader *uploader, struct upload *upload)
{
    char *run = arena_format(&uploader->arena, "%s-%08" PRIx64, path_basename(upload->folder),
                             upload->run_id >> 32);
    text_make_printable(run);
    buffer_truncate(&upload->location, 0);
    buffer_format(&upload->location, "%s%s/", uploader->destination.shown, run);
    return run;
}

bool upload_run(struct upload *upload, struct error *error)
{
    struct uploader uploader;
    bool is_sent = uploader_init(&uploader, upload->url, upload->progress, error);
    const char *run = is_sent ? name_run(&uploader, upload) : NULL;
    list_files(&uploader, upload->folder);
    array_each(name, &uploader.files)
        is_sent =
            is_sent &&
            send_file(&uploader, arena_format(&uploader.arena, "%s/%s", upload->folder, *name), run,
                      *name, error);
    uploader_fini(&uploader);
    return is_sent;
}

bool upload_file(struct upload *upload, const char *path, const char *name, struct error *error)
{
    struct uploader uploader;
    bool is_sent = uploader_init(&uploader, upload->url, upload->progress, error) &&
                   send_file(&uploader, path, name_run(&uploader, upload), name, error);
    uploader_fini(&uploader);
    return is_sent;
}
