#include "checkup/permission_check.h"

#include "common/file.h"
#include "common/text.h"
#include "os/access.h"

// A job's own command may hold secrets, and is left for the user to fill in.
static void cure_with_sudo(struct checkup *checkup, char *const *argv)
{
    char program[PATH_MAX];
    struct buffer command = {0};
    path_beside_program("profagent", program);
    text_append_shell_word(&command, program);
    for (argv++; *argv && !text_equal(*argv, "--"); argv++) {
        if (text_equal(*argv, "--checkup"))
            continue;
        buffer_append_text(&command, " ");
        text_append_shell_word(&command, *argv);
    }
    checkup_cure(checkup, "sudo -E %s%s", buffer_text(&command), *argv ? " -- COMMAND" : "");
    buffer_fini(&command);
}

static void cure(struct checkup *checkup, char *const *argv)
{
    switch (access_choose_cure()) {
    case ACCESS_NEEDS_ROOT:
        cure_with_sudo(checkup, argv);
        break;
    case ACCESS_NEEDS_CAPABILITY:
        checkup_cure(checkup, "docker run --pid host --cap-add SYS_PTRACE --cap-add "
                              "DAC_READ_SEARCH IMAGE profagent");
        break;
    case ACCESS_NEEDS_POLICY:
        checkup_cure(checkup, "sudo dmesg | grep -iE 'apparmor|avc|seccomp' | tail");
        break;
    case ACCESS_NEEDS_REBOOT:
        checkup_cure(checkup,
                     "echo kernel.yama.ptrace_scope=1 | sudo tee /etc/sysctl.d/99-profcoord.conf");
        break;
    }
}

void permission_check(struct checkup *checkup, const struct discovery *discovery, char *const *argv)
{
    const struct program *denied = NULL, *partly_denied = NULL;
    size_t denied_count = 0, readable_count = 0;
    array_each(each, &discovery->programs) {
        const struct program *program = *each;
        if (program_is_denied(program) && !denied_count++)
            denied = program;
        if (program->location == PYTHON_FOUND && access_lacks_files(program->pid))
            partly_denied = program;
        readable_count += program->location == PYTHON_FOUND;
    }
    // A job that was started under the agent, or has opened itself to it, needs no more.
    bool reads_its_job = discovery->scope.roots.count && readable_count;
    struct error error;
    if (denied) {
        checkup_add(checkup, "permission", CHECK_FAILED,
                    "cannot read %zu of %zu Python processes; pid %d: %s", denied_count,
                    denied_count + readable_count, denied->pid, denied->problem.text);
    } else if (!reads_its_job && !access_check(&error)) {
        checkup_add(checkup, "permission", CHECK_FAILED, "%s", error.text);
    } else if (partly_denied) {
        checkup_add(checkup, "permission", CHECK_WARNING,
                    "pid %d's files in /proc are closed, so it has no role, labels or kinds of "
                    "wait; the agent needs CAP_DAC_READ_SEARCH",
                    partly_denied->pid);
    } else {
        checkup_add(checkup, "permission", CHECK_OK, "reads %zu Python process%s now%s",
                    readable_count, readable_count == 1 ? "" : "es",
                    access_is_privileged() ? "" : ", and could not read another user's");
        return;
    }
    cure(checkup, argv);
}
