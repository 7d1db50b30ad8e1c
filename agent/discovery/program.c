#include "discovery/program.h"

#include "common/text.h"
#include "os/access.h"

#include <unistd.h>

static void locate(struct program *program)
{
    process_memory_close(&program->memory);
    program->location =
        python_locate(program->pid, &program->memory, &program->python, &program->problem);
    program->python.objects = &program->objects;
    if (program->location != PYTHON_UNREADABLE)
        program->problem.text[0] = 0;
}

// A fork has its parent's runtime in the same place.
static bool inherit_python(struct program *program, const struct process_stat *stat)
{
    const struct program *parent = program->parent;
    if (!parent || parent->location != PYTHON_FOUND || parent->image != stat->image ||
        !stat->is_fork ||
        !process_memory_open(&program->memory, program->pid, parent->python.runtime))
        return false;
    program->location = PYTHON_FOUND;
    program->python = parent->python;
    program->python.memory = &program->memory.memory;
    program->objects = parent->objects;
    program->python.objects = &program->objects;
    return true;
}

static void update_process_info(struct program *program)
{
    process_info_update(&program->info, program->pid,
                        program->location == PYTHON_FOUND ? &program->python : NULL,
                        program->parent ? &program->parent->info : NULL);
}

struct program *program_create(pid_t pid, const struct process_stat *stat,
                               const struct program *parent, const struct rulebook *rules,
                               bool is_any_of_interest)
{
    struct program *program = NEW(struct program);
    program->pid = pid;
    program->start_ticks = stat->start_ticks;
    program->image = stat->image;
    program->parent = parent;
    program->exit_watch_fd = -1;
    process_info_init(&program->info, rules, pid, parent ? parent->pid : 0,
                      parent ? &parent->info : NULL);
    if (!inherit_python(program, stat))
        locate(program);
    bool is_known =
        program->location != PYTHON_ABSENT || frameworks_know_program(rules, stat->name);
    if (is_known)
        update_process_info(program);
    if (program->location == PYTHON_ABSENT && role_is_plain(program->info.role)) {
        program->info.role = WIRE__ROLE__NON_PYTHON;
        if (!is_any_of_interest || !program->memory.pid) {
            program_destroy(program);
            return NULL;
        }
        update_process_info(program);
    }
    program->gpus = parent && parent->image == stat->image ? parent->gpus : devices_list_gpus(pid);
    return program;
}

void program_destroy(struct program *program)
{
    if (!program)
        return;
    process_memory_close(&program->memory);
    if (program->exit_watch_fd >= 0)
        close(program->exit_watch_fd);
    free(program);
}

bool program_has_ended(const struct program *program)
{
    struct process_stat stat;
    return !procfs_stat(program->pid, &stat) || stat.start_ticks != program->start_ticks ||
           stat.image != program->image ||
           (stat.exit_status && stat.state != 'T' && stat.state != 't');
}

bool program_is_denied(const struct program *program)
{
    return program->location == PYTHON_UNREADABLE &&
           text_starts_with(program->problem.text, ACCESS_DENIED);
}

bool program_has_loaded_python(const struct program *program)
{
    struct program fresh = {.pid = program->pid};
    locate(&fresh);
    process_memory_close(&fresh.memory);
    return fresh.location != PYTHON_ABSENT;
}

bool program_refresh(struct program *program)
{
    enum location was = program->location;
    struct process_info had = program->info;
    // A process can open itself to us later, with PR_SET_PTRACER.
    if (was == PYTHON_STARTING || was == PYTHON_UNREADABLE)
        locate(program);
    update_process_info(program);
    return program->location != was || program->info.role != had.role ||
           !text_equal(program->info.title, had.title) ||
           !text_equal(program->info.labels.text, had.labels.text);
}
