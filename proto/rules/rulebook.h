// What is known of frameworks, as data. Each has a file in frameworks/, and users can add their
// own. docs/frameworks.md gives the syntax.
//
// The agent follows the rules, which name tasks, labels and roles. Readers use the paths, which say
// whose code a file is.
#pragma once

#include "common/buffer.h"
#include "common/options.h"
#include "model/phase.h"
#include "model/sample.h"
#include "rules/template.h"

#define MAX_RULES_FILE_SIZE (256 * KIB)
#define MAX_LABELS_OF_A_RULE 8

// These labels are hidden.
#define LABEL_PARENT ".parent" // the pid of the nearest ancestor that is a program
#define LABEL_ROOT ".root"     // the pid of the first such ancestor: the command that was started
#define LABEL_JOB ".job"       // as a framework or scheduler names it
#define LABEL_JOB_SCOPE ".in"  // tells apart two jobs of that name
#define LABEL_USES_JOB ".uses" // a shared job that works for this one
#define LABEL_PATHS ".paths"   // a user's statements on paths, with ';' between

struct framework {
    const char *name;
    bool has_plain_clients; // which only their stacks tell from other Python programs
};

// What holds while a function is on a thread's stack; or with no function, for a whole process.
struct job_rule {
    const struct framework *framework; // or null
    const char *file, *function;       // the first is how its path ends
    const char *callee;                // the function that it must be calling, or null
    const char *program;               // a pattern for the script or module, or null
    text_list arguments;               // patterns, each of which an argument must match
    struct name_template condition;

    struct name_template task, id, run, span, delegate, job;
    struct name_template step, optimizer; // an integer that counts steps, and an object that does
    struct name_template compiled;        // `id` then tells which function, and `run` which time
    struct rule_label {
        const char *key;
        struct name_template value;
    } labels[MAX_LABELS_OF_A_RULE];
    size_t label_count;
    Wire__Role role;
    enum task_source task_source; // if it is not the usual
    const char *reader;           // of the agent's, for what a template cannot say
    bool is_default;              // its task yields to any other
    bool begins_a_child;          // the frames outside it are the parent process's
    bool starts_jobs;             // each of its children is a job
};

enum origin {
    ORIGIN_NONE,     // a marker, native code, or a launcher
    ORIGIN_STRING,   // `python -c`, or code that a library wrote
    ORIGIN_PLUMBING, // frameworks, threads, event loops
    ORIGIN_STANDARD, // the rest of Python's own library
    ORIGIN_PACKAGE,
    ORIGIN_USER,
};

// Of several in one stack, the last counts.
enum activity {
    ACTIVITY_OTHER,
    ACTIVITY_ROW_WISE, // taking a table one row or cell at a time
    ACTIVITY_AWAITING, // the result of a task
    ACTIVITY_QUEUEING,
    ACTIVITY_LOADING,
    ACTIVITY_SERIALIZING, // or sending the result
    ACTIVITY_SPILLING,    // data to disk for want of memory, or reading it back
    ACTIVITY_COLLECTIVE,  // a barrier or an all-reduce, which may spin as it waits
    ACTIVITY_STARTING,    // or stopping a cluster
    ACTIVITY_IMPORTING,
};

struct path_rule {
    enum path_kind {
        PATH_PLUMBING,
        PATH_WORK, // an exception to that
        PATH_OWN,
        PATH_ACTIVITY,
        PATH_EVENT_LOOP,
        PATH_SERVER,
        PATH_PHASE,
        PATH_GPU_WAIT,
    } kind;
    const char *start;    // of a path within site-packages or the standard library
    const char *function; // or null for all
    enum activity activity;
    enum phase phase;
    const struct framework *framework;
    bool is_users; // so it also applies outside libraries
};

struct rulebook {
    ARRAY(struct job_rule) rules;
    ARRAY(struct path_rule) paths;
    size_t global_count;       // of the fields that start at a module
    struct buffer users_paths; // as for LABEL_PATHS
    struct arena arena;
};

// With our own rules.
void rulebook_init(struct rulebook *book);
void rulebook_fini(struct rulebook *book);
// One with only our own, which lasts as long as the program.
const struct rulebook *rulebook_of_frameworks(void);

// Adds a user's rules. `name` is for the error, which gives the line.
MUST_CHECK bool rulebook_add_text(struct rulebook *book, const char *name, const char *text,
                                  struct error *error);
// From --rules and --own. Each of the second is a package's name, or several with commas between.
MUST_CHECK bool rulebook_add_users(struct rulebook *book, const text_list *files,
                                   const text_list *packages, struct error *error);

// clang-format off
#define RULES_OPTION(list)                           \
    {"rules", .value_name = "FILE", .texts = (list), \
     .help = "name tasks by the rules in this file too; repeatable"}
#define OWN_OPTION(list)                              \
    {"own", .value_name = "PACKAGE", .texts = (list), \
     .help = "count this installed package as your own code; repeatable"}
// clang-format on
