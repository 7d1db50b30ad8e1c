// What starts a job, and tells it its place through the environment or its arguments.
#include "frameworks/process_facts.h"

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

static void read_environment(pid_t pid, struct process_info *info)
{
    struct buffer all = {0};
    info->knows_environment = procfs_read(pid, "environ", MAX_ENVIRONMENT, &all) && all.size;
    const char *first = buffer_text(&all);
    for (const char *entry = first; entry < first + all.size; entry += strlen(entry) + 1)
        for (size_t i = 0; i < COUNT_OF(variables); i++)
            if (text_starts_with(entry, variables[i].prefix))
                process_info_set_label(info, variables[i].label,
                                       entry + strlen(variables[i].prefix), SIZE_MAX);
    buffer_fini(&all);
}

// Sacred takes `name=value`, where the value is Python: db_collection='runs'.
static void label_by_setting(struct process_info *info, const char *label, const char *setting)
{
    const char *value = strchr(setting, '=') + 1;
    value += strspn(value, "'\"");
    process_info_set_label(info, label, value, strcspn(value, "'\""));
}

void launchers_label(struct process_facts *facts, struct process_info *info)
{
    if (!info->knows_environment)
        read_environment(facts->pid, info);
    const char *collection = process_facts_argument(facts, "db_collection=*");
    const char *experiment = process_facts_argument(facts, "overwrite=*");
    if (collection && experiment && process_facts_argument(facts, "with")) {
        label_by_setting(info, "seml.collection", collection);
        label_by_setting(info, "seml.experiment", experiment);
    }
}
