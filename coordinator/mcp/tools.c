#include "mcp/tools.h"

#include "common/text.h"
#include "mcp/tool.h"
#include "query/catalog.h"
#include "query/query.h"
#include "json/json.h"

#define OF_A_FUNCTION (ARG(FUNCTION) | ARG(FILE) | ARG(METRIC) | ARG(STATE))

static const struct tool_spec {
    const char *name;
    tool *run;
    unsigned arguments; // beside those of paging
    size_t rows;        // by default
    const char *about;
} specs[] = {
    {"jobs", tool_jobs, ARG(RUN) | ARG(JOB) | ARG(FROM) | ARG(TO), 20,
     "Describes the run, and lists its jobs, the latest first. Start here. In a service's store, "
     "select one job to see what was found while it ran; NAME is the latest of that name, and "
     "NAME~1 the one before."},
    {"findings", tool_findings, SELECTORS, 10,
     "Says what is wrong, the gravest first: hangs, deaths, leaks, slow ranks and slow code, each "
     "with its place, cost, evidence and advice. It also says what was not sampled."},
    {"top", tool_top, SELECTORS | ARG(BY) | ARG(METRIC) | ARG(STATE), 20,
     "Ranks functions, lines, tasks, ranks and more by their own (self) time or memory; total "
     "includes what they call. Only running time counts by default: for waits, use state=blocked "
     "or "
     "by=wait. by=own-line gives a library's time to the job's line that called it."},
    {"calls", tool_calls, SELECTORS | OF_A_FUNCTION, 15,
     "Shows a function's callers and callees, with the line and the cost of each call. Time in all "
     "states counts by default."},
    {"source", tool_source, SELECTORS | OF_A_FUNCTION, 100,
     "Shows a function's source as it ran, with each line's own (self) and total cost. Time in all "
     "states counts by default."},
    {"steps", tool_steps, SELECTORS & ~TASK_SELECTORS, 16,
     "Shows each rank's training steps and their phases, and explains the 5 slowest steps. The "
     "rank "
     "that waits least is the one that holds up the others."},
    {"heap", tool_heap, SELECTORS & ~TASK_SELECTORS, 10,
     "Lists the processes whose objects were counted, the largest first. For the first, it shows "
     "which variables hold its memory, and of which types; choose another with node and pid."},
    {"diff", tool_diff, SELECTORS | ARG(A) | ARG(B) | ARG(AT) | ARG(PER) | ARG(STATE), 10,
     "Shows which functions and tasks grew and shrank from side a to side b, and which problems "
     "came and went. Compare two jobs, ranks or times, or the two runs if there are two. If only "
     "one "
     "side selects processes, the other has the rest."},
};

static unsigned arguments_of(const struct tool_spec *spec, const struct mcp_runs *runs)
{
    return (spec->arguments | PAGING) & ~(runs->paths[1] ? 0 : ARG(RUN));
}

cJSON *tools_list(const struct mcp_runs *runs)
{
    cJSON *result = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(result, "tools");
    for (const struct tool_spec *spec = specs; spec < specs + COUNT_OF(specs); spec++) {
        cJSON *object = json_add_object(list);
        cJSON_AddStringToObject(object, "name", spec->name);
        cJSON_AddStringToObject(object, "description", spec->about);
        cJSON_AddItemToObject(object, "inputSchema", arguments_describe(arguments_of(spec, runs)));
        cJSON *hints = cJSON_AddObjectToObject(object, "annotations");
        cJSON_AddTrueToObject(hints, "readOnlyHint");
        cJSON_AddFalseToObject(hints, "openWorldHint");
    }
    return result;
}

static void note_time(const struct profile *profile, struct answer *answer)
{
    struct time_range thin = catalog_thin_time(profile);
    if (!profile->selection.jobs.count && !profile->selection.from.kind &&
        profile->selection.from_ns)
        answer_note(answer,
                    "This covers only the hour from %.0f s on. For another time, give job or from.",
                    seconds_from_ns(profile->selection.from_ns));
    if (thin.end_ns)
        answer_note(
            answer,
            "From %.0f s to %.0f s only sums are kept: no steps, no task keys, and no stacks by "
            "rank, node or pid. The tool jobs, given a job, has what was found while it ran.",
            seconds_from_ns(thin.start_ns), seconds_from_ns(thin.end_ns));
}

static bool note_what_is_missing(struct profile *profile, struct answer *answer,
                                 struct error *error)
{
    bool is_empty = profile->was_asked && !profile_has_samples(profile) && !profile->has_traces;
    struct damage damage = catalog_damage(profile);
    if (damage.is_in_the_file || damage.parts)
        answer_note(answer, "The recording is damaged, so samples may be missing.");
    if (damage.lacks_log)
        answer_note(answer,
                    "The recording was copied without its log, and lacks its last samples.");
    if (profile->run.forgotten_ns > profile->selection.from_ns)
        answer_note(answer, "Samples from before %.0f s have expired.",
                    seconds_from_ns(profile->run.forgotten_ns));
    if (is_empty)
        answer_note(answer, "No samples match the selectors.");
    if (profile->run.is_continuous && profile->was_asked)
        note_time(profile, answer);
    return profile_check(profile, error);
}

static bool run_tool(const struct tool_spec *spec, const struct mcp_runs *runs, struct call *call,
                     struct error *error)
{
    struct arguments sides[2] = {call->arguments};
    bool is_the_rest[2] = {false};
    size_t count = spec->arguments & ARG(B) ? 2 : 1, opened = 0;
    if (count == 2 &&
        !diff_choose_sides(&call->arguments, runs->paths[1], sides, is_the_rest, error))
        return false;

    const struct selection selections[] = {arguments_select(&sides[0], runs),
                                           arguments_select(&sides[1], runs)};
    struct profile profiles[2];
    bool is_sound = true;
    for (; is_sound && opened < count; opened++) {
        struct selection selection = selections[opened];
        selection.unless = is_the_rest[opened] ? &selections[!opened] : NULL;
        if (count == 2 && arguments_states(&call->arguments))
            selection.states = arguments_states(&call->arguments);
        call->profiles[opened] = &profiles[opened];
        is_sound = profile_open(
            &profiles[opened], runs->paths[sides[opened].values[ARG_RUN].number], selection, error);
    }
    is_sound = is_sound && spec->run(call, error);
    for (size_t i = 0; i < opened; i++) {
        is_sound = is_sound && note_what_is_missing(&profiles[i], &call->answer, error);
        profile_fini(&profiles[i]);
        call->profiles[i] = NULL;
    }
    return is_sound;
}

// An error may quote a name, so it is marked like any other data.
static void write_failure(const struct error *error, struct buffer *text)
{
    struct answer answer;
    answer_init(&answer, 0, 0);
    cJSON_AddStringToObject(answer.totals, "error", error->text);
    answer_note(&answer, "The call failed. The tools jobs and top list names and times to select.");
    answer_to_text(&answer, text);
    answer_fini(&answer);
}

static bool answer_call(const struct tool_spec *spec, const struct mcp_runs *runs,
                        const cJSON *arguments, struct buffer *text)
{
    struct call call = {0};
    struct arena arena = {0};
    struct error error;
    bool is_done =
        arguments_parse(arguments, arguments_of(spec, runs), &arena, &call.arguments, &error);
    const struct argument_value *values = call.arguments.values;
    answer_init(&call.answer, values[ARG_OFFSET].number,
                values[ARG_LIMIT].number ? (size_t)values[ARG_LIMIT].number : spec->rows);
    is_done = is_done && run_tool(spec, runs, &call, &error);
    if (is_done)
        answer_to_text(&call.answer, text);
    else
        write_failure(&error, text);
    answer_fini(&call.answer);
    arena_fini(&arena);
    return is_done;
}

cJSON *tools_call(const struct mcp_runs *runs, const char *name, const cJSON *arguments)
{
    const struct tool_spec *spec = specs;
    while (!text_equal(spec->name, name))
        if (++spec == specs + COUNT_OF(specs))
            return NULL;
    struct buffer text = {0};
    cJSON *result = cJSON_CreateObject(),
          *content = json_add_object(cJSON_AddArrayToObject(result, "content"));
    cJSON_AddBoolToObject(result, "isError", !answer_call(spec, runs, arguments, &text));
    cJSON_AddStringToObject(content, "type", "text");
    cJSON_AddStringToObject(content, "text", buffer_text(&text));
    buffer_fini(&text);
    return result;
}
