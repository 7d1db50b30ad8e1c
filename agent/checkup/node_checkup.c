#include "checkup/node_checkup.h"

#include "checkup/gpu_check.h"
#include "checkup/permission_check.h"
#include "common/file.h"
#include "common/text.h"
#include "native/perf.h"

#include <unistd.h>

#define MAX_PERF_PARANOIA 2

struct node_checkup {
    struct checkup checkup;
    struct gpu_check gpu_check;
};

static void check_pythons(struct checkup *checkup, const struct discovery *discovery)
{
    array_each(each, &discovery->programs) {
        const struct program *program = *each;
        if (program->location == PYTHON_UNREADABLE && !program_is_denied(program)) {
            checkup_add(checkup, "python", CHECK_FAILED, "cannot read pid %d: %s", program->pid,
                        program->problem.text);
            checkup_cure(checkup, UPGRADE_COMMAND);
            return;
        }
    }
    checkup_add(checkup, "python", CHECK_OK, "no process runs one that the agent does not know");
}

static void check_perf(struct checkup *checkup, bool is_needed)
{
    struct perf_timer timer;
    struct error error;
    if (perf_timer_open(&timer, getpid(), &error)) {
        perf_timer_close(&timer);
        checkup_add(checkup, "perf", CHECK_OK, "--native can use it");
        return;
    }
    checkup_add(checkup, "perf", is_needed ? CHECK_FAILED : CHECK_WARNING,
                "--native would miss running threads: %s", error.text);
    struct buffer paranoia = {0};
    if (file_read("/proc/sys/kernel/perf_event_paranoid", KIB, &paranoia) &&
        text_number_after(buffer_text(&paranoia), "") > MAX_PERF_PARANOIA)
        checkup_cure(checkup, "sudo sysctl kernel.perf_event_paranoid=%d", MAX_PERF_PARANOIA);
    else
        checkup_cure(checkup, "profcoord --native=ptrace");
    buffer_fini(&paranoia);
}

struct node_checkup *node_checkup_create(const struct checkup_settings *settings,
                                         const struct discovery *discovery)
{
    struct node_checkup *node = NEW(struct node_checkup);
    checkup_init(&node->checkup);
    permission_check(&node->checkup, discovery, settings->argv);
    check_pythons(&node->checkup, discovery);
    checkup_add_disk(&node->checkup, "disk", settings->spool_folder, settings->spool_bytes,
                     "profagent --spool");
    check_perf(&node->checkup, settings->needs_perf);
    gpu_check_init(&node->gpu_check, settings->ignores_gpus);
    return node;
}

void node_checkup_destroy(struct node_checkup *node)
{
    if (!node)
        return;
    gpu_check_fini(&node->gpu_check);
    checkup_fini(&node->checkup);
    free(node);
}

Wire__Checkup *node_checkup_run(struct node_checkup *node)
{
    return gpu_check_run(&node->gpu_check, &node->checkup) ? checkup_finish(&node->checkup) : NULL;
}
