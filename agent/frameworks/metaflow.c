#include "frameworks/clues.h"

#include "common/text.h"
#include "cpython/object.h"

#include <stdio.h>

// The flow's name is its class's, so only the process knows it. The runner does too, and its steps
// inherit the label before they have loaded the flow.
static void label_flow(const struct clues *clues, struct purpose *purpose)
{
    const struct python *python = clues->python;
    struct label known;
    if (!python || labels_find(purpose->labels.text, "metaflow.flow", &known))
        return;
    struct buffer name = {0};
    remote_address current = global_find(python, &purpose->metaflow_current, "metaflow", "current");
    if (object_read_text(python, object_attribute(python, current, "_flow_name"), &name))
        purpose_label(purpose, "metaflow.flow", buffer_text(&name), name.size);
    buffer_fini(&name);
}

// python flow.py [OPTION]... step NAME --run-id R --task-id T --retry-count N
void metaflow_label(struct clues *clues, struct purpose *purpose)
{
    const char *command = clues_argument(clues, "step"),
               *attempt = clues_option(clues, "--retry-count");
    const char *run = clues_option(clues, "--run-id"), *task = clues_option(clues, "--task-id");
    bool is_step = command && run && task;
    if (is_step || clues_argument(clues, "run") || clues_argument(clues, "resume"))
        label_flow(clues, purpose);
    if (!is_step)
        return;
    const char *step = clues_next_argument(clues, command);
    purpose_label(purpose, "metaflow.run", run, SIZE_MAX);
    purpose_label(purpose, "metaflow.step", step, SIZE_MAX);
    purpose_label(purpose, "metaflow.task", task, SIZE_MAX);
    purpose_label(purpose, "metaflow.attempt", attempt ? attempt : "0", SIZE_MAX);
    // As Metaflow's own logs name it.
    snprintf(purpose->task, sizeof purpose->task, "%s/%s/%s", run, step, task);
    text_make_valid(purpose->task);
    purpose->has_own_task = true;
}
