#include "ctl/reader.h"

#include "common/log.h"
#include "common/text.h"
#include "findings/findings.h"

#include <signal.h>

#define MISSING_LOG_NOTICE                                                                       \
    "this run is unfinished, and its newest samples may be missing: they are in " RECORDING_FILE \
    "-wal, which must be copied with it"

const char *const state_choices[] = {
    "all", "running", "gil-wait", "blocked", "python", "native", "sleep", "lock", "io", NULL,
};

unsigned states_of_choice(int choice)
{
    static const unsigned states[] = {
        ALL_STATES,
        RUNNING_STATES,
        STATE_BIT(STATE_GIL_WAIT),
        BLOCKED_STATES,
        STATE_BIT(STATE_PYTHON),
        STATE_BIT(STATE_NATIVE),
        STATE_BIT(STATE_SLEEP),
        STATE_BIT(STATE_LOCK),
        STATE_BIT(STATE_IO),
    };
    return choice == STATE_NOT_GIVEN ? 0 : states[choice];
}

const char *name_states(unsigned states)
{
    int choice = 0;
    while (states_of_choice(choice) != states)
        choice++;
    return state_choices[choice];
}

void reader_select_state(struct reader_flags *flags)
{
    if (flags->state != STATE_NOT_GIVEN)
        flags->selection.states = states_of_choice(flags->state);
}

void reader_flags_fini(struct reader_flags *flags)
{
    array_fini(&flags->selection.nodes);
    array_fini(&flags->selection.pids);
    array_fini(&flags->selection.labels);
}

static int read_recording(struct recording *recording, const struct selection *selection,
                          profile_reader *read, void *context)
{
    struct profile profile;
    struct error error;
    int status = EXIT_DONE;
    if (recording_lacks_log(recording))
        log_line(MISSING_LOG_NOTICE);
    if (!profile_init(&profile, recording, *selection, &error) ||
        !read(&profile, context, &error)) {
        status = log_failure(&error, EXIT_FAILED);
    } else if (recording_is_damaged(recording)) {
        log_line(DAMAGE_NOTICE);
        status = EXIT_INCOMPLETE;
    } else if (profile.damaged_segments) {
        log_line("%zu damaged segment%s could be read only in part", profile.damaged_segments,
                 text_plural(profile.damaged_segments));
        status = EXIT_INCOMPLETE;
    } else if (profile.was_scanned && !profile.threads.count) {
        log_line("no samples match");
    }
    profile_fini(&profile);
    return status;
}

int reader_run(const struct command_spec *command, const struct reader_flags *flags,
               profile_reader *read, void *context)
{
    if (flags->selection.from_ns >= flags->selection.to_ns)
        return options_complain(command, "--from must be before --to");
    struct error error;
    if (!labels_parse(&flags->selection.labels, &(struct labels){0}, &error))
        return options_complain(command, error.text);
    signal(SIGPIPE, SIG_DFL); // `| head` is no error
    struct recording *recording;
    struct run run;
    int status = recording_open(flags->run, &recording, &run, &error)
                     ? read_recording(recording, &flags->selection, read, context)
                     : log_failure(&error, EXIT_FAILED);
    recording_close(recording);
    return status;
}
