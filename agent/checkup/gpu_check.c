#include "checkup/gpu_check.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "model/labels.h"
#include "os/devices.h"

#include <glob.h>

#define PATIENCE_SECONDS 7 // within the time that a command waits for a node

void gpu_check_init(struct gpu_check *check, bool is_skipped)
{
    *check = (struct gpu_check){is_skipped ? NULL : gpu_watch_create(true),
                                clock_monotonic_ns() + PATIENCE_SECONDS * SECOND, is_skipped};
}

void gpu_check_fini(struct gpu_check *check)
{
    gpu_watch_destroy(check->watch);
}

// The bus shows a card even where no driver is loaded, and to a container that may not use it.
static bool has_card(void)
{
    glob_t found = {0};
    struct buffer alias = {0};
    bool is_there = false;
    if (glob("/sys/bus/pci/devices/*/modalias", 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !is_there; i++)
            is_there = file_read(found.gl_pathv[i], KIB, &alias) &&
                       text_matches("pci:v000010DE*bc03sc*", buffer_text(&alias));
    buffer_fini(&alias);
    globfree(&found);
    return is_there;
}

static void explain_missing_library(struct checkup *checkup)
{
    if (devices_count_gpus())
        checkup_add(checkup, "gpu", CHECK_FAILED,
                    "libnvidia-ml.so.1 is not on the agent's library path; a container needs "
                    "NVIDIA_DRIVER_CAPABILITIES=utility");
    else if (has_card())
        checkup_add(checkup, "gpu", CHECK_WARNING,
                    "there is an NVIDIA card, but the agent sees no driver; a container needs "
                    "NVIDIA_VISIBLE_DEVICES");
    else {
        checkup_add(checkup, "gpu", CHECK_OK, "there is no NVIDIA GPU");
        return;
    }
    checkup_cure(checkup, "export LD_LIBRARY_PATH=\"$(find /usr /opt /run -name "
                          "libnvidia-ml.so.1 -printf %%h -quit)\"");
}

static void conclude(struct checkup *checkup, const struct gpu_poll *poll)
{
    struct label model;
    if (poll->readings.count && !poll->troubles.count) {
        checkup_add(checkup, "gpu", CHECK_OK, "the driver answers for %s",
                    labels_find(poll->readings.items[0].device, "model", &model) ? model.value
                                                                                 : "a GPU");
        return;
    }
    // Images bring the library to nodes that have no use for it.
    Wire__Checkup__Result result =
        devices_count_gpus() || poll->readings.count ? CHECK_FAILED : CHECK_WARNING;
    if (poll->troubles.count)
        checkup_add(checkup, "gpu", result, "the node %s", poll->troubles.items[0].text);
    else
        checkup_add(checkup, "gpu", CHECK_FAILED, "the driver has not answered in %d s",
                    PATIENCE_SECONDS);
    checkup_cure(checkup, "nvidia-smi || sudo dmesg | grep NVRM | tail");
}

bool gpu_check_run(struct gpu_check *check, struct checkup *checkup)
{
    if (check->is_skipped) {
        checkup_add(checkup, "gpu", CHECK_OK, "none is read, by --gpus 0");
        return true;
    }
    if (!check->watch) {
        explain_missing_library(checkup);
        return true;
    }
    struct gpu_poll poll = {0};
    gpu_watch_take(check->watch, &poll);
    bool is_done =
        poll.readings.count || poll.troubles.count || clock_monotonic_ns() >= check->deadline_ns;
    if (is_done)
        conclude(checkup, &poll);
    gpu_poll_fini(&poll);
    return is_done;
}
