#include "common/options.h"

#include "common/log.h"
#include "common/parse.h"
#include "common/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define MAX_OPTIONS 64
#define SEPARATORS ", \t\r\n"

static void list_choices(const struct option_spec *option, struct buffer *list)
{
    for (size_t i = 0; option->choices[i]; i++)
        buffer_format(list, "%s%s", i ? ", " : "", option->choices[i]);
}

static bool add_choice(const struct option_spec *option, const char *value, struct error *error)
{
    for (int i = 0; option->choices[i]; i++) {
        const char *name = option->choices[i], *colon = strchr(name, ':');
        if (colon ? strncasecmp(value, name, colon + 1 - name) != 0 || !value[colon + 1 - name]
                  : strcasecmp(value, name) != 0)
            continue;
        if (colon)
            *option->choice_detail = value + (colon + 1 - name);
        if (option->choice)
            *option->choice = i;
        else
            *option->choice_set |= 1U << i;
        return true;
    }
    struct buffer list = {0};
    list_choices(option, &list);
    error_format(error, "one of %s", buffer_text(&list));
    buffer_fini(&list);
    return false;
}

static bool add_integer(const struct option_spec *option, const char *value, struct error *error)
{
    int64_t number;
    if (!parse_integer(value, &number) || number < option->min || number > option->max)
        return FAIL(error, "a whole number from %" PRId64 " to %" PRId64, option->min, option->max);
    if (option->integer)
        *option->integer = number;
    else
        array_push(option->integers, number);
    return true;
}

static bool set_decimal(const struct option_spec *option, const char *value, struct error *error)
{
    const char *unit;
    double *number = option->decimal;
    if (!parse_decimal(value, number, &unit) || (*unit && strcasecmp(unit, option->unit) != 0) ||
        *number < (double)option->min || *number > (double)option->max)
        return FAIL(error, "a number from %" PRId64 " to %" PRId64, option->min, option->max);
    return true;
}

// On failure `error` says what was expected.
static bool set_one(const struct option_spec *option, const char *value, struct error *error)
{
    if (option->flag)
        return parse_boolean(value, option->flag) || FAIL(error, "yes or no");
    bool is_on;
    if (option->is_switch && parse_boolean(value, &is_on)) {
        *option->choice = is_on;
        return true;
    }
    if (option->choices)
        return add_choice(option, value, error);
    if (option->integer || option->integers)
        return add_integer(option, value, error);
    if (option->decimal)
        return set_decimal(option, value, error);
    if (option->duration_ns)
        return (parse_duration(value, option->duration_ns) &&
                *option->duration_ns >= option->min) ||
               FAIL(error, "a %sduration such as 90, 90s, 5m or 1h30m",
                    option->min ? "positive " : "");
    if (option->bytes)
        return (parse_size(value, option->bytes) && *option->bytes >= option->min) ||
               FAIL(error, "a size such as 500MB or 20GB, of at least %d MB",
                    (int)(option->min / 1000000));
    if (option->moment)
        return moment_parse(value, option->moment) ||
               FAIL(error, "a time such as 90s, 1h30m, -10m, 02:00 or 2026-12-29T02:30");
    if (!*value)
        return FAIL(error, "some text");
    if (option->texts)
        array_push(option->texts, value);
    else
        *option->text = value;
    return true;
}

static bool set(const struct option_spec *option, const char *source, char *value,
                struct error *error)
{
    bool is_list = option->integers || option->choice_set;
    char *rest = NULL;
    const char *item = is_list ? strtok_r(value, SEPARATORS, &rest) : text_trim(value);
    do {
        if (!set_one(option, item ? item : "", error))
            return FAIL(error, "%s needs %s, not '%.100s'", source, error->text, item ? item : "");
    } while (is_list && (item = strtok_r(NULL, SEPARATORS, &rest)));
    return true;
}

static bool set_from_environment(const struct option_spec *option, struct error *error)
{
    char name[64];
    snprintf(name, sizeof name, "PROFCOORD_%s", option->name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper(*c));
    char *value = getenv(name);
    if (!value || !*text_trim(value))
        return true;
    // Lists are split in place, and children inherit the environment.
    char *list = option->choice_set || option->integers ? text_duplicate(value) : NULL;
    bool ok = set(option, name, list ? list : value, error);
    free(list);
    return ok;
}

static const struct option_spec *find(const struct command_spec *command, const char *word)
{
    for (const struct option_spec *option = command->options; option->name; option++) {
        bool matches = word[1] == '-' ? text_equal(word + 2, option->name)
                                      : word[1] == option->letter && !word[2];
        if (matches)
            return option;
    }
    return NULL;
}

// Sets the option at `**word`, leaving `*word` on the last word that it used.
static bool take_option(const struct command_spec *command, char ***word, bool *given,
                        struct error *error)
{
    char name[64], yes[] = "yes";
    char *value = strchr(**word, '=');
    snprintf(name, sizeof name, "%.*s", (int)strcspn(**word, "="), **word);
    const struct option_spec *option = find(command, name);
    if (!option)
        return FAIL(error, "unknown option %s", name);
    given[option - command->options] = true;

    if (value)
        value++;
    else if (option->flag || (option->is_switch && (!(*word)[1] || (*word)[1][0] == '-')))
        value = yes;
    else if ((*word)[1] && !text_starts_with((*word)[1], "--"))
        value = *++*word;
    else
        return FAIL(error, "%s needs a value (%s)", name, option->value_name);
    if (!set(option, name, value, error))
        return false;

    // `--pid $(pgrep ...)` gives several words. A command with an argument could not tell them
    // apart.
    while (option->integers && !command->argument && (*word)[1] && isdigit((*word)[1][0]))
        if (!set(option, name, *++*word, error))
            return false;
    return true;
}

static bool parse(const struct command_spec *command, char **argv, bool *wants_version,
                  struct error *error)
{
    bool given[MAX_OPTIONS] = {0};
    for (char **word = argv + 1; *word; word++) {
        if (command->trailing && text_equal(*word, "--")) {
            if (!word[1])
                return FAIL(error, "-- needs a command after it");
            *command->trailing = word + 1;
            break;
        }
        if (text_equal(*word, "--version")) {
            *wants_version = true;
        } else if ((*word)[0] == '-' && (*word)[1]) {
            if (!take_option(command, &word, given, error))
                return false;
        } else if (command->argument && !*command->argument) {
            *command->argument = *word;
        } else if (command->more_arguments) {
            array_push(command->more_arguments, *word);
        } else {
            return FAIL(error, "unexpected argument '%.100s'%s", *word,
                        command->trailing ? ": a command goes after --" : "");
        }
    }
    if (command->argument && !*command->argument && !command->is_argument_optional &&
        !*wants_version)
        return FAIL(error, "%s is missing", command->argument_name);
    for (const struct option_spec *option = command->options; option->name; option++)
        if (!given[option - command->options] && !option->never_from_environment &&
            !set_from_environment(option, error))
            return false;
    return true;
}

static void print_help(const struct command_spec *command)
{
    printf("Usage: %s %s\n\n%s\n\nOptions:\n", command->name, command->usage, command->about);
    struct buffer text = {0};
    bool reads_environment = false;
    for (const struct option_spec *option = command->options; option->name; option++) {
        if (!option->help)
            continue;
        buffer_truncate(&text, 0);
        if (option->letter)
            buffer_format(&text, "-%c, ", option->letter);
        buffer_format(&text, option->is_switch ? "--%s[=%s]" : "--%s %s", option->name,
                      option->flag ? "" : option->value_name);
        printf("%c %-20s %s\n", option->never_from_environment ? ' ' : '*', buffer_text(&text),
               option->help);
        reads_environment |= !option->never_from_environment;
        if (option->choices) {
            buffer_truncate(&text, 0);
            list_choices(option, &text);
            printf("%23s[%s]\n", "", buffer_text(&text));
        }
    }
    buffer_fini(&text);
    printf("  %-20s %s\n  %-20s %s\n", "-h, --help", "show this help", "--version",
           "show the version");
    if (reads_environment)
        puts("\n* Also read from the environment: --some-flag as PROFCOORD_SOME_FLAG.");
}

int options_complain(const struct command_spec *command, const char *message)
{
    log_line("%s; see '%s --help'", message, command->name);
    return EXIT_USAGE;
}

bool options_parse(const struct command_spec *command, char **argv, int *status)
{
    *status = EXIT_DONE;
    for (char **word = argv + 1; *word && !text_equal(*word, "--"); word++) {
        if (text_equal(*word, "--help") || text_equal(*word, "-h")) {
            print_help(command);
            return false;
        }
    }
    struct error error;
    bool wants_version = false;
    if (!parse(command, argv, &wants_version, &error))
        *status = options_complain(command, error.text);
    else if (wants_version)
        printf("%.*s %s\n", (int)strcspn(command->name, " "), command->name, PROFCOORD_VERSION);
    return *status == EXIT_DONE && !wants_version;
}
