// What starts a job, and tells it its place through the environment or its arguments.
#include "frameworks/clues.h"

#include "common/text.h"
#include "os/procfs.h"

#define MAX_ENVIRONMENT MIB

// No other variable is ever kept.
static const struct {
    const char *prefix, *label;
} variables[] = {
    {"SLURM_JOB_ID=", "slurm.job"},
    {"SLURM_ARRAY_JOB_ID=", "slurm.array_job"},
    {"SLURM_ARRAY_TASK_ID=", "slurm.array_task"},
    {"SLURM_PROCID=", "slurm.rank"},
    {"RANK=", "torch.rank"},
    {"LOCAL_RANK=", "torch.local_rank"},
    {"WORLD_SIZE=", "torch.world_size"},
};

static void read_environment(pid_t pid, struct purpose *purpose)
{
    struct buffer all = {0};
    purpose->knows_environment = procfs_read(pid, "environ", MAX_ENVIRONMENT, &all) && all.size;
    const char *first = buffer_text(&all);
    for (const char *entry = first; entry < first + all.size; entry += strlen(entry) + 1)
        for (size_t i = 0; i < COUNT_OF(variables); i++)
            if (text_starts_with(entry, variables[i].prefix))
                purpose_label(purpose, variables[i].label, entry + strlen(variables[i].prefix),
                              SIZE_MAX);
    buffer_fini(&all);
}

// Sacred takes `name=value`, where the value is Python: db_collection='runs'.
static void label_by_setting(struct purpose *purpose, const char *label, const char *setting)
{
    const char *value = strchr(setting, '=') + 1;
    value += strspn(value, "'\"");
    purpose_label(purpose, label, value, strcspn(value, "'\""));
}

void launchers_label(struct clues *clues, struct purpose *purpose)
{
    if (!purpose->knows_environment)
        read_environment(clues->pid, purpose);
    const char *collection = clues_argument(clues, "db_collection=*");
    const char *experiment = clues_argument(clues, "overwrite=*");
    if (collection && experiment && clues_argument(clues, "with")) {
        label_by_setting(purpose, "seml.collection", collection);
        label_by_setting(purpose, "seml.experiment", experiment);
    }
}
