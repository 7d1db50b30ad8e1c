#include "ctl/afar.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "export/export.h"
#include "service/readings.h"
#include "web/viewer.h"
#include "wire/message.h"

#include <string.h>

typedef ARRAY(char *) word_list;

// A command's arguments, by where they apply.
struct sorted {
    word_list theirs, link;
    const char *output; // or null
    bool has_format;
    struct arena arena;
};

const char *afar_find_address(char **argv)
{
    if (!reading_takes_command(argv[0]))
        return NULL;
    for (char **word = argv + 1; *word; word++)
        if (run_is_remote(*word) && !text_equal(word[-1], "--coordinator"))
            return *word;
    return NULL;
}

static bool sort_arguments(char **argv, const char *address, struct sorted *sorted,
                           struct error *error)
{
    array_push(&sorted->theirs, argv[0]);
    for (char **word = argv + 1; *word; word++) {
        if (*word == address)
            continue;
        const char *name = text_equal(*word, "-o") ? "--output" : *word;
        enum reading_option kind = reading_takes_option(name);
        bool is_output = text_equal(argv[0], "export") && text_starts_with(name, "--output");
        bool is_for_link =
            text_starts_with(name, "--token-file") || text_starts_with(name, "--tls-");
        if (kind == READING_REFUSES && !is_output && !is_for_link)
            return FAIL(error, "'%.100s' cannot be given with a coordinator's address", *word);
        bool takes_next = kind != READING_TAKES_FLAG && !strchr(name, '=');
        if (takes_next && !word[1])
            return FAIL(error, "%.100s needs a value", *word);
        char *option =
            takes_next ? (char *)arena_format(&sorted->arena, "%s=%s", name, *++word) : *word;
        sorted->has_format |= text_starts_with(option, "--format=");
        if (is_output)
            sorted->output = strchr(option, '=') + 1;
        else
            array_push(is_for_link ? &sorted->link : &sorted->theirs, option);
    }
    array_push(&sorted->link, NULL);
    int format = sorted->output && !sorted->has_format ? format_of_path(sorted->output) : -1;
    if (format >= 0)
        array_push(&sorted->theirs,
                   (char *)arena_format(&sorted->arena, "--format=%s", format_names[format]));
    return true;
}

int afar_open(char **options, const char *address, struct remote **remote)
{
    struct remote_flags flags = {0};
    const struct command_spec command = {
        .name = "profctl",
        .usage = "",
        .about = "",
        .options = (struct option_spec[]){
            TOKEN_FILE_OPTION(&flags.token_file), CALLER_TLS_OPTIONS(&flags.tls), {0}}};
    word_list argv = {0};
    array_push(&argv, "profctl");
    do
        array_push(&argv, *options);
    while (*options++);
    int status;
    flags.coordinator = address;
    *remote = NULL;
    if (options_parse(&command, argv.items, &status))
        status = remote_open(&flags, remote);
    array_fini(&argv);
    return status;
}

static bool print_answer(const Wire__Answer *answer, const char *path, struct error *error)
{
    struct buffer bytes = {0};
    struct output output;
    for (char *rest = NULL, *line = strtok_r(answer->messages, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        text_make_printable(line);
        fprintf(stderr, "%s\n", line);
    }
    bool is_written = expand_bytes(answer->output.data, answer->output.len, &bytes) ||
                      FAIL(error, "the coordinator's answer is damaged");
    if (is_written && bytes.size && (is_written = output_open(path, &output, error))) {
        fwrite(bytes.bytes, 1, bytes.size, output.stream);
        is_written = output_close(&output, true, error);
    }
    buffer_fini(&bytes);
    return is_written;
}

int afar_run(char **argv, const char *address)
{
    struct sorted sorted = {0};
    struct remote *remote = NULL;
    struct error error;
    int status = sort_arguments(argv, address, &sorted, &error)
                     ? afar_open(sorted.link.items, address, &remote)
                     : log_failure(&error, EXIT_USAGE);
    Wire__Command command = WIRE__COMMAND__INIT;
    const Wire__Answer *answer;
    command.verb = WIRE__VERB__READ;
    command.arguments = sorted.theirs.items;
    command.n_arguments = sorted.theirs.count;
    if (status == EXIT_DONE)
        status = remote_ask(remote, &command, &answer, &error) &&
                         print_answer(answer, sorted.output, &error)
                     ? (int)answer->exit_status
                     : log_failure(&error, EXIT_FAILED);
    if (remote)
        remote_close(remote);
    array_fini(&sorted.theirs);
    array_fini(&sorted.link);
    arena_fini(&sorted.arena);
    return status;
}
