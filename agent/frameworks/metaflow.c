#include "frameworks/process_facts.h"

#include "common/text.h"
#include "cpython/object.h"

#include <stdio.h>

// The flow's name is its class's, so only the process knows it. The runner does too, and its steps
// inherit the label before they have loaded the flow.
static void label_flow(const struct process_facts *facts, struct process_info *info)
{
    const struct python *python = facts->python;
    struct label known;
    if (!python || labels_find(info->labels.text, "metaflow.flow", &known))
        return;
    struct buffer name = {0};
    remote_address current = global_find(python, &info->metaflow_current, "metaflow", "current");
    if (object_read_text(python, object_attribute(python, current, "_flow_name"), &name))
        process_info_set_label(info, "metaflow.flow", buffer_text(&name), name.size);
    buffer_fini(&name);
}

// python flow.py [OPTION]... step NAME --run-id R --task-id T --retry-count N
void metaflow_label(struct process_facts *facts, struct process_info *info)
{
    const char *command = process_facts_argument(facts, "step"),
               *attempt = process_facts_option(facts, "--retry-count");
    const char *run = process_facts_option(facts, "--run-id"),
               *task = process_facts_option(facts, "--task-id");
    bool is_step = command && run && task;
    if (is_step || process_facts_argument(facts, "run") || process_facts_argument(facts, "resume"))
        label_flow(facts, info);
    if (!is_step)
        return;
    const char *step = process_facts_next_argument(facts, command);
    process_info_set_label(info, "metaflow.run", run, SIZE_MAX);
    process_info_set_label(info, "metaflow.step", step, SIZE_MAX);
    process_info_set_label(info, "metaflow.task", task, SIZE_MAX);
    process_info_set_label(info, "metaflow.attempt", attempt ? attempt : "0", SIZE_MAX);
    // As Metaflow's own logs name it.
    snprintf(info->task, sizeof info->task, "%s/%s/%s", run, step, task);
    text_make_valid(info->task);
    info->has_own_task = true;
}
