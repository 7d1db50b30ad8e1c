#include "frameworks/fields.h"

#include "common/file.h"
#include "common/redact.h"
#include "common/text.h"

#include <fnmatch.h>

static const struct {
    bool (*recognize)(struct process_facts *facts, struct process_info *info);
    const char *programs[3];
} frameworks[] = {
    {multiprocessing_recognize, {NULL}},
    {ray_recognize, {"raylet", "gcs_server"}},
    {dask_recognize, {NULL}},
};

bool frameworks_know_program(const struct rulebook *rules, const char *name)
{
    array_each(rule, &rules->rules)
        if (rule->role == WIRE__ROLE__ENGINE && rule->program && text_equal(rule->program, name))
            return true;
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

static void inherit(struct process_info *info, const struct process_info *parents)
{
    struct label label, own;
    bool is_rays = info->role >= WIRE__ROLE__RAY_DRIVER && info->role <= WIRE__ROLE__RAY_INFRA;
    for (const char *cursor = parents->labels.text; labels_next(&cursor, &label);)
        if (!(is_rays && text_starts_with(label.key, "ray.")) &&
            !(parents->starts_jobs && *label.key == HIDDEN_LABEL_MARK) &&
            !labels_find(info->labels.text, label.key, &own))
            labels_set(&info->labels, label.key, label.value);
    if (!*info->task)
        memcpy(info->task, parents->task, sizeof info->task);
}

static void set_number(struct process_info *info, const char *key, pid_t pid)
{
    char text[16];
    snprintf(text, sizeof text, "%d", pid);
    labels_set(&info->labels, key, text);
}

void process_info_init(struct process_info *info, const struct rulebook *rules, pid_t pid,
                       pid_t parent, const struct process_info *parents)
{
    *info = (struct process_info){rules, .is_root = !parents || parents->starts_jobs};
    if (parents)
        set_number(info, LABEL_PARENT, parent);
    if (info->is_root)
        set_number(info, LABEL_ROOT, pid);
    if (rules->users_paths.size)
        labels_set(&info->labels, LABEL_PATHS, buffer_text(&rules->users_paths));
}

static bool is_for_process(const struct job_rule *rule, const struct field_source *source)
{
    if (rule->function ||
        (rule->program &&
         fnmatch(rule->program, path_basename(process_facts_entry_point(source->facts)), 0)))
        return false;
    array_each(pattern, &rule->arguments)
        if (!process_facts_argument(source->facts, *pattern))
            return false;
    return !rule->condition.count || fields_fingerprint(source, &rule->condition);
}

static void follow_rule(const struct job_rule *rule, const struct field_source *source,
                        struct process_info *info)
{
    struct buffer text = {0};
    struct label known;
    info->role_by_rules = MAX(info->role_by_rules, rule->role);
    info->starts_jobs |= rule->starts_jobs;
    for (size_t i = 0; i < rule->label_count; i++, buffer_truncate(&text, 0))
        if (fields_render(source, &rule->labels[i].value, TEXT_OF_A_LABEL, &text))
            process_info_set_label(info, rule->labels[i].key, buffer_text(&text), SIZE_MAX);
    if (info->is_root && !labels_find(info->labels.text, LABEL_JOB, &known) &&
        fields_render(source, &rule->job, TEXT_OF_A_LABEL, &text))
        process_info_set_label(info, LABEL_JOB, buffer_text(&text), SIZE_MAX);
    buffer_truncate(&text, 0);
    if (fields_render(source, &rule->task, TEXT_OF_A_KEY, &text)) {
        snprintf(info->task, sizeof info->task, "%s", buffer_text(&text));
        text_make_valid(info->task);
        info->has_own_task = true;
    }
    buffer_fini(&text);
}

static void follow_rules(struct process_facts *facts, struct process_info *info)
{
    // The environment that a process started with never changes, so it is read only once.
    facts->has_variables |= info->knows_environment;
    struct field_source source = {facts->python, info->globals, .facts = facts};
    array_each(rule, &info->rules->rules)
        if (is_for_process(rule, &source))
            follow_rule(rule, &source, info);
    info->knows_environment |= facts->variables.size != 0;
}

// A rank's children inherit its number.
static bool has_own_rank(const struct process_info *info, const struct process_info *parents)
{
    struct label rank, theirs;
    return labels_find_rank(info->labels.text, &rank) &&
           !(parents && parents->role != WIRE__ROLE__LAUNCHER &&
             labels_find_rank(parents->labels.text, &theirs) &&
             text_equal(rank.value, theirs.value));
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
        if (i < COUNT_OF(frameworks) || role_is_plain(info->role) ||
            info->role == WIRE__ROLE__NON_PYTHON)
            *info = found;
        if (!*info->command) // what follows is a title, which may change with each task
            set_command(&facts, info);
        if (!info->knows_environment)
            kubernetes_label(&facts, info, parents);
        follow_rules(&facts, info);
        kubernetes_name_job(info);
        if (parents)
            inherit(info, parents);
        if (role_is_plain(info->role))
            info->role = info->role_by_rules ? info->role_by_rules
                         : info->role == WIRE__ROLE__RANK || has_own_rank(info, parents)
                             ? WIRE__ROLE__RANK
                             : WIRE__ROLE__PYTHON;
        dask_name_job(info);
    }
    process_facts_fini(&facts);
}
