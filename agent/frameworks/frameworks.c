#include "frameworks/clues.h"

#include "common/file.h"
#include "common/text.h"

static const struct {
    bool (*recognize)(struct clues *clues, struct purpose *purpose);
    const char *programs[3];
} frameworks[] = {
    {multiprocessing_recognize, {NULL}},
    {ray_recognize, {"raylet", "gcs_server"}},
    {dask_recognize, {NULL}},
};

bool frameworks_know_program(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        for (const char *const *program = frameworks[i].programs; *program; program++)
            if (text_equal(name, *program))
                return true;
    return false;
}

static void set_title(const struct clues *clues, struct purpose *purpose)
{
    char entry[PATH_MAX];
    snprintf(entry, sizeof entry, "%s", clues_entry_point(clues));
    // A process that rewrites its title can put all its arguments into the first.
    if (clues_entry_point(clues) == buffer_text(&clues->arguments))
        entry[strcspn(entry, " ")] = 0;
    text_copy_printable(purpose->title, sizeof purpose->title, path_basename(entry));
}

void purpose_update(struct purpose *purpose, pid_t pid, const struct python *python)
{
    struct clues clues;
    clues_init(&clues, pid, python);
    // A process that is exiting has no command line, and one that has left its cluster no marks.
    // Either stays what it was.
    if (clues.arguments.size) {
        struct purpose found = {.ray_worker = purpose->ray_worker};
        set_title(&clues, &found);
        size_t i = 0;
        while (i < COUNT_OF(frameworks) && !frameworks[i].recognize(&clues, &found))
            i++;
        if (i < COUNT_OF(frameworks) || purpose->role == WIRE__ROLE__PYTHON)
            *purpose = found;
    }
    clues_fini(&clues);
}
