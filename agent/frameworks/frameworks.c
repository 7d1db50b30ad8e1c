#include "frameworks/process_facts.h"

#include "common/file.h"
#include "common/redact.h"
#include "common/text.h"

static const struct {
    bool (*recognize)(struct process_facts *facts, struct process_info *info);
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

static void set_title(const struct process_facts *facts, struct process_info *info)
{
    char entry[PATH_MAX];
    snprintf(entry, sizeof entry, "%s", process_facts_entry_point(facts));
    // A process that rewrites its title can put all its arguments into the first.
    if (process_facts_entry_point(facts) == buffer_text(&facts->arguments))
        entry[strcspn(entry, " ")] = 0;
    process_info_set_title(info, path_basename(entry));
}

// Ray's processes descend from whichever driver started the cluster, and are no part of it.
static void inherit(struct process_info *info, const struct process_info *parents)
{
    struct label label, own;
    bool is_rays = info->role >= WIRE__ROLE__RAY_DRIVER && info->role <= WIRE__ROLE__RAY_INFRA;
    for (const char *cursor = parents->labels.text; labels_next(&cursor, &label);)
        if (!(is_rays && text_starts_with(label.key, "ray.")) &&
            !labels_find(info->labels.text, label.key, &own))
            labels_set(&info->labels, label.key, label.value);
    if (!*info->task)
        memcpy(info->task, parents->task, sizeof info->task);
}

static void set_command(const struct process_facts *facts, struct process_info *info)
{
    struct buffer command = {0};
    command_line_redact(&facts->arguments, process_facts_entry_point(facts), &command);
    text_copy_printable(info->command, sizeof info->command, buffer_text(&command));
    buffer_fini(&command);
}

void process_info_update(struct process_info *info, pid_t pid, const struct python *python,
                         const struct process_info *parents)
{
    struct process_facts facts;
    process_facts_init(&facts, pid, python);
    // A process that is exiting has no command line, and one that has left its cluster no marks.
    // Either stays what it was.
    if (facts.arguments.size) {
        struct process_info found = *info;
        set_title(&facts, &found);
        size_t i = 0;
        while (i < COUNT_OF(frameworks) && !frameworks[i].recognize(&facts, &found))
            i++;
        if (i < COUNT_OF(frameworks) || info->role == WIRE__ROLE__PYTHON ||
            info->role == WIRE__ROLE__NON_PYTHON)
            *info = found;
        if (!*info->command) // what follows is a title, which may change with each task
            set_command(&facts, info);
        launchers_label(&facts, info);
        metaflow_label(&facts, info);
        if (parents)
            inherit(info, parents);
    }
    process_facts_fini(&facts);
}
