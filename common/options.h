// Command lines from a table, which also gives --help. Settings fall back on PROFCOORD_<FLAG>.
#pragma once

#include "common/array.h"
#include "common/moment.h"

typedef ARRAY(int64_t) integer_list;
typedef ARRAY(const char *) text_list;

struct option_spec {
    const char *name;
    char letter;
    const char *value_name;      // for --help
    const char *help;            // null for one that only our own programs give
    bool never_from_environment; // for what selects rather than sets

    // Exactly one of these receives the value. Text points into argv or the environment.
    bool *flag;
    const char **text;
    text_list *texts; // repeatable
    int64_t *integer;
    integer_list *integers; // repeatable, or "1,2", or "1 2"
    double *decimal;
    int64_t *duration_ns;
    int64_t *bytes;
    struct moment *moment;
    int *choice;          // an index into `choices`
    unsigned *choice_set; // a bit for each; repeatable, or "a,b"

    int64_t min, max;           // for numbers; `min` alone for durations, in nanoseconds
    const char *unit;           // may follow a decimal
    const char *const *choices; // ends with NULL
    const char **choice_detail; // receives what is given for the KEY of a choice "name:KEY"
    bool is_switch; // a choice that may stand alone: yes is the second, and no the first
};

struct command_spec {
    const char *name;  // "profctl export"
    const char *usage; // what follows the name
    const char *about;
    const struct option_spec *options; // ends with a zeroed one

    // Where the one argument goes, if the command takes one.
    const char **argument;
    const char *argument_name;
    text_list *more_arguments; // any that follow it, if the command takes them
    // Where a trailing "-- COMMAND..." goes, if the command takes one.
    char ***trailing;
    bool is_argument_optional;
};

// Reads argv[1] onwards. False means exit with `*status`: help or an error has been printed.
MUST_CHECK bool options_parse(const struct command_spec *command, char **argv, int *status);

// Reports a wrong combination of options, and returns EXIT_USAGE.
int options_complain(const struct command_spec *command, const char *message);
