#include "uplink/leftovers.h"

#include "common/array.h"
#include "common/file.h"
#include "common/text.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define EXPIRY_DAYS 7
#define MAX_COMPLAINTS 16

struct found {
    struct spool_file *file;
    struct spool_origin origin;
};

struct search {
    struct leftovers *leftovers;
    uint64_t run;
    ARRAY(struct found) found; // all of one agent
};

static void say(const struct leftovers *leftovers, const char *path, const char *what)
{
    struct error line;
    error_format(&line, "%s %s", path, what);
    leftovers->log(leftovers->context, line.text);
}

static void complain_once(struct leftovers *leftovers, const char *path)
{
    uint64_t key = hash_bytes(0, path, strlen(path));
    if (leftovers->passed_over.count >= MAX_COMPLAINTS || map_get(&leftovers->passed_over, key))
        return;
    map_put(&leftovers->passed_over, key, true);
    say(leftovers, path,
        "is left alone: it is not a private file of this user, or is from a newer agent");
}

static bool has_expired(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && time(NULL) - status.st_mtime > EXPIRY_DAYS * 86400L;
}

static bool is_wanted(const struct search *search, const struct spool_origin *origin)
{
    const struct leftovers *leftovers = search->leftovers;
    if (search->found.count)
        return origin->instance == search->found.items->origin.instance &&
               origin->run == search->found.items->origin.run;
    return origin->node == leftovers->node && !map_get(&leftovers->passed_over, origin->instance) &&
           (search->run ? origin->run == search->run
                        : origin->destination == leftovers->destination);
}

// Why nobody will deliver it, or null.
static const char *find_cause_to_remove(const struct search *search, const struct found *found)
{
    const struct spool_origin *origin = &found->origin;
    if (search->run && origin->run != search->run && origin->node == search->leftovers->node &&
        origin->destination == search->leftovers->destination)
        return "is removed: it held undelivered samples of the previous run";
    return has_expired(found->file->path) ? "is removed: no agent has delivered it for a week"
                                          : NULL;
}

static void consider(struct search *search, const char *path, bool is_of_this_node)
{
    struct found found = {0};
    enum spool_file_state state = spool_file_open(path, &found.file, &found.origin);
    if (state == SPOOL_FILE_FOREIGN && is_of_this_node)
        complain_once(search->leftovers, path);
    if (!found.file)
        return;
    if (state == SPOOL_FILE_SOUND && is_wanted(search, &found.origin)) {
        array_push(&search->found, found);
        return;
    }
    const char *cause = state == SPOOL_FILE_DAMAGED
                            ? "is removed: its header is damaged, so its samples are lost"
                            : find_cause_to_remove(search, &found);
    if (cause)
        say(search->leftovers, path, cause);
    (cause ? spool_file_remove : spool_file_close)(found.file);
}

static void search_folder(struct search *search)
{
    const char *folder = search->leftovers->settings.folder;
    char own_prefix[64], path[PATH_MAX];
    snprintf(own_prefix, sizeof own_prefix, SPOOL_FILE_PREFIX "%016" PRIx64 "-",
             search->leftovers->node);
    struct error ignored;
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        bool is_of_this_node = text_starts_with(entry->d_name, own_prefix);
        // Another node's files are not even locked, or its next agent might miss one.
        if (text_starts_with(entry->d_name, SPOOL_FILE_PREFIX) &&
            text_ends_with(entry->d_name, SPOOL_FILE_SUFFIX) &&
            path_join(folder, entry->d_name, path, &ignored) &&
            (is_of_this_node || has_expired(path)))
            consider(search, path, is_of_this_node);
    }
    if (entries)
        closedir(entries);
}

static uint64_t first_sequence(const struct found *found)
{
    struct spool_record record = {0};
    return spool_file_next(found->file, &record) ? record.sequence : 0;
}

static int by_first_sequence(const void *a, const void *b)
{
    uint64_t first = first_sequence(a), second = first_sequence(b);
    return COMPARE(first, second);
}

static void assemble(struct search *search, struct spool *spool)
{
    *spool = (struct spool){search->leftovers->settings, .origin = search->found.items->origin};
    array_sort(&search->found, by_first_sequence);
    array_each(each, &search->found)
        if (each->origin.sequence + each->origin.has_left >
            spool->origin.sequence + spool->origin.has_left)
            spool->origin = each->origin;
    uint64_t first = first_sequence(search->found.items);
    array_each(each, &search->found)
        spool_adopt(spool, each->file);
    if (spool->count != spool->origin.sequence - first + 1)
        say(search->leftovers, spool->settings.folder,
            "holds an earlier agent's spool that is torn or damaged; what it lacks is counted as "
            "lost");
}

bool leftovers_take(struct leftovers *leftovers, uint64_t run, struct spool *spool)
{
    struct search search = {leftovers, .run = run};
    search_folder(&search);
    bool is_found = search.found.count;
    // Its agent may have let go of some files only while we were looking.
    if (is_found) {
        search_folder(&search);
        assemble(&search, spool);
    }
    array_fini(&search.found);
    return is_found;
}

void leftovers_pass_over(struct leftovers *leftovers, uint64_t instance)
{
    map_put(&leftovers->passed_over, instance, true);
}

void leftovers_fini(struct leftovers *leftovers)
{
    map_fini(&leftovers->passed_over);
}
