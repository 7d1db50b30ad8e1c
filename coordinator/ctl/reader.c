#include "ctl/reader.h"

#include "common/log.h"
#include "common/text.h"
#include "findings/findings.h"
#include "query/catalog.h"
#include "query/query.h"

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
    array_fini(&flags->selection.conditions);
    array_fini(&flags->selection.jobs);
    array_fini(&flags->selection.ranks);
    array_fini(&flags->selection.own);
}

static int conclude(struct profile *profile)
{
    bool is_empty = profile->was_asked && !profile_has_samples(profile) && !profile->has_traces;
    struct damage damage = catalog_damage(profile);
    if (damage.is_in_the_file)
        log_line(DAMAGE_NOTICE);
    else if (damage.parts)
        log_line(DAMAGED_PARTS_NOTICE, damage.parts, text_plural(damage.parts));
    else if (is_empty)
        log_line("no samples match");
    return damage.is_in_the_file || damage.parts ? EXIT_INCOMPLETE : EXIT_DONE;
}

int reader_run(const struct command_spec *command, const struct reader_flags *flags,
               profile_reader *read, void *context)
{
    struct moment from = flags->selection.from, to = flags->selection.to;
    if (to.kind == MOMENT_AFTER_START && from.kind <= to.kind && from.ns >= to.ns)
        return options_complain(command, "--from must be before --to");
    struct error error;
    if (!labels_parse(&flags->selection.labels, &(struct labels){0}, &error))
        return options_complain(command, error.text);
    array_each(condition, &flags->selection.conditions)
        if (!label_parse_condition(*condition, &(enum query_label){0}, &(struct label){0}, &error))
            return options_complain(command, error.text);
    signal(SIGPIPE, SIG_DFL); // `| head` is no error
    struct profile profile;
    bool is_open = profile_open(&profile, flags->run, flags->selection, &error);
    if (is_open && catalog_damage(&profile).lacks_log)
        log_line(MISSING_LOG_NOTICE);
    int status = is_open && read(&profile, context, &error) ? conclude(&profile)
                                                            : log_failure(&error, EXIT_FAILED);
    profile_fini(&profile);
    return status;
}

bool selection_picks_processes(const struct selection *selection)
{
    return selection->nodes.count || selection->pids.count || selection->labels.count ||
           selection->jobs.count || selection->ranks.count;
}

bool selection_is_narrowed(const struct selection *selection)
{
    return selection_picks_processes(selection) || selection->task || selection->from.kind ||
           selection->to.kind;
}
