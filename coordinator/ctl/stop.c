#include "ctl/commands.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "ctl/remote.h"

#include <string.h>
#include <unistd.h>

struct stop_flags {
    struct remote_flags remote;
    const char *fetch;
    int64_t timeout_ns;
};

static bool copy_chunks(struct remote *remote, const char *name, FILE *stream, struct error *error)
{
    Wire__Command command = WIRE__COMMAND__INIT;
    command.verb = WIRE__VERB__FETCH;
    command.file = (char *)name;
    for (const Wire__Answer *answer; remote_ask(remote, &command, &answer, error);
         command.offset += answer->chunk.len)
        if (!answer->chunk.len || fwrite(answer->chunk.data, answer->chunk.len, 1, stream) != 1)
            return true; // A failed write shows when the file is closed.
    return false;
}

static bool fetch_file(struct remote *remote, const char *name, const char *folder,
                       struct error *error)
{
    char path[PATH_MAX];
    struct output output;
    bool is_split = text_starts_with(name, PROCESSES_FOLDER "/");
    const char *base = is_split ? name + strlen(PROCESSES_FOLDER "/") : name;
    if (strchr(base, '/') || base[0] == '.')
        return FAIL(error, "the coordinator offers a file with a strange name");
    if (is_split &&
        !(path_join(folder, PROCESSES_FOLDER, path, error) && folder_create(path, error)))
        return false;
    return path_join(folder, name, path, error) && output_open(path, &output, error) &&
           output_close(&output, copy_chunks(remote, name, output.stream, error), error);
}

static bool fetch_run(struct remote *remote, const Wire__Answer *answer, const char *folder,
                      struct error *error)
{
    // The answer ends with the first question.
    struct arena arena = {0};
    text_list names = {0};
    for (size_t i = 0; i < answer->n_files; i++)
        array_push(&names, arena_text(&arena, answer->files[i]));
    bool fetched = true;
    array_each(name, &names)
        fetched = fetched && fetch_file(remote, *name, folder, error);
    array_fini(&names);
    arena_fini(&arena);
    return fetched;
}

static int stop(struct remote *remote, const struct stop_flags *flags, cJSON **summary)
{
    Wire__Command command = WIRE__COMMAND__INIT;
    command.verb = WIRE__VERB__FINISH;
    command.timeout_ns = flags->timeout_ns;
    const Wire__Answer *answer;
    struct error error;
    // The folder first, since a stop cannot be repeated.
    if ((flags->fetch && !folder_claim(flags->fetch, &error)) ||
        !remote_ask(remote, &command, &answer, &error) || !answer_summary(answer, summary, &error))
        return log_failure(&error, EXIT_FAILED);

    if (!remote_has_printed_findings(remote, *summary))
        summary_print_findings(*summary);
    int status = summary_log_outcome(*summary);
    if (!flags->remote.json) {
        char place[PATH_MAX + 256];
        snprintf(place, sizeof place, "%s:%s", json_text(*summary, "host"),
                 json_text(*summary, "timeline"));
        text_make_printable(place);
        puts(place);
    } else if (!json_write(*summary, NULL, &error)) {
        status = log_failure(&error, EXIT_FAILED);
    }
    if (flags->fetch && !fetch_run(remote, answer, flags->fetch, &error))
        return log_failure(&error, EXIT_FAILED);
    if (flags->fetch)
        log_line("copied the run to %s", flags->fetch);
    return status;
}

int command_stop(char **argv)
{
    struct stop_flags flags = {0};
    const struct option_spec options[] = {
        REMOTE_OPTIONS(&flags.remote),
        {"fetch", .value_name = "DIR", .help = "also copy the run into DIR", .text = &flags.fetch},
        {"timeout", .value_name = "T", .duration_ns = &flags.timeout_ns, .min = 1,
         .help = "wait this long for the nodes' last batches (default 10s)"},
        {0},
    };
    const struct command_spec command = {
        .name = "profctl stop",
        .usage = "[OPTION]...",
        .about =
            "Ends the run: flushes every node, and prints where the timeline is, as host:path.\n"
            "Exits with 3 if a node did not answer.",
        .options = options,
    };
    int status;
    if (!options_parse(&command, argv, &status))
        return status;
    struct remote *remote;
    cJSON *summary = NULL;
    if ((status = remote_open(&flags.remote, &remote)) == EXIT_DONE)
        status = stop(remote, &flags, &summary);
    cJSON_Delete(summary);
    remote_close(remote);
    return status;
}
