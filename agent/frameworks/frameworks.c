#include "frameworks/clues.h"

#include "common/file.h"
#include "common/redact.h"
#include "common/text.h"

#define MAX_VALUE_SIZE 128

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

void purpose_entitle(struct purpose *purpose, const char *title)
{
    struct buffer kept = {0};
    redact_name(title, &kept);
    text_copy_printable(purpose->title, sizeof purpose->title, buffer_text(&kept));
    buffer_fini(&kept);
}

static void set_title(const struct clues *clues, struct purpose *purpose)
{
    char entry[PATH_MAX];
    snprintf(entry, sizeof entry, "%s", clues_entry_point(clues));
    // A process that rewrites its title can put all its arguments into the first.
    if (clues_entry_point(clues) == buffer_text(&clues->arguments))
        entry[strcspn(entry, " ")] = 0;
    purpose_entitle(purpose, path_basename(entry));
}

void purpose_label(struct purpose *purpose, const char *key, const char *value, size_t length)
{
    // Masked before it is cut, which could part a password from its at sign.
    char *whole = duplicate(value, strnlen(value, length));
    struct buffer kept = {0};
    redact_name(whole, &kept);
    buffer_truncate(&kept, MIN(kept.size, MAX_VALUE_SIZE - 1));
    if (kept.size)
        labels_set(&purpose->labels, key, buffer_text(&kept));
    buffer_fini(&kept);
    free(whole);
}

// Ray's processes descend from whichever driver started the cluster, and are no part of it.
static void inherit(struct purpose *purpose, const struct purpose *parents)
{
    struct label label, own;
    bool is_rays =
        purpose->role >= WIRE__ROLE__RAY_DRIVER && purpose->role <= WIRE__ROLE__RAY_INFRA;
    for (const char *cursor = parents->labels.text; labels_next(&cursor, &label);)
        if (!(is_rays && text_starts_with(label.key, "ray.")) &&
            !labels_find(purpose->labels.text, label.key, &own))
            labels_set(&purpose->labels, label.key, label.value);
    if (!*purpose->task)
        memcpy(purpose->task, parents->task, sizeof purpose->task);
}

static void set_command(const struct clues *clues, struct purpose *purpose)
{
    struct buffer command = {0};
    command_line_redact(&clues->arguments, clues_entry_point(clues), &command);
    text_copy_printable(purpose->command, sizeof purpose->command, buffer_text(&command));
    buffer_fini(&command);
}

void purpose_update(struct purpose *purpose, pid_t pid, const struct python *python,
                    const struct purpose *parents)
{
    struct clues clues;
    clues_init(&clues, pid, python);
    // A process that is exiting has no command line, and one that has left its cluster no marks.
    // Either stays what it was.
    if (clues.arguments.size) {
        struct purpose found = *purpose;
        set_title(&clues, &found);
        size_t i = 0;
        while (i < COUNT_OF(frameworks) && !frameworks[i].recognize(&clues, &found))
            i++;
        if (i < COUNT_OF(frameworks) || purpose->role == WIRE__ROLE__PYTHON ||
            purpose->role == WIRE__ROLE__NON_PYTHON)
            *purpose = found;
        if (!*purpose->command) // what follows is a title, which may change with each task
            set_command(&clues, purpose);
        launchers_label(&clues, purpose);
        metaflow_label(&clues, purpose);
        if (parents)
            inherit(purpose, parents);
    }
    clues_fini(&clues);
}
