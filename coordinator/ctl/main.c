#include "common/launch.h"
#include "common/log.h"
#include "common/text.h"
#include "ctl/afar.h"
#include "ctl/commands.h"

static const struct {
    const char *name;
    int (*run)(char **argv);
    const char *help;
} commands[] = {
    {"status", command_status, "show the nodes and processes of the running coordinator"},
    {"top", command_top, "watch what the cluster is doing"},
    {"dump", command_dump, "print every thread's stack now, like ones together"},
    {"heap", command_heap, "say what fills a process's memory, and what holds it"},
    {"trace", command_trace, "have PyTorch trace its operators and kernels for a few steps"},
    {"pause", command_pause, "stop sampling for now"},
    {"resume", command_resume, "sample again"},
    {"flush", command_flush, "wait until every sample so far is stored"},
    {"set", command_set, "change the rate or the quotas"},
    {"stop", command_stop, "flush every node, and write the timeline"},
    {"record", command_record, "profile a command or a process on this machine"},
    {"jobs", command_jobs, "list the jobs of a run or a service"},
    {"report", command_report, "say what is wrong with a run, and where its time went"},
    {"steps", command_steps, "show each rank's training steps, and explain the slowest"},
    {"diff", command_diff, "compare two runs, or two parts of one"},
    {"view", command_view, "explore a run in the browser"},
    {"mcp", command_mcp, "let a coding assistant investigate a run, over MCP"},
    {"export", command_export, "write a run in another tool's format"},
    {"rows", command_rows, "write a run's samples, tasks or counters as JSON lines"},
    {"merge", command_merge, "make one run of several, or of PyTorch's traces"},
    {"cut", command_cut, "make a run of one job or time"},
    {"upload", command_upload, "copy a run to S3 or a web server"},
    {"doctor", command_doctor, "check this node or all of them, and print each cure"},
    {"token", command_token, "print the token that agents need, creating it if need be"},
};

static int print_help(void)
{
    puts("Usage: profctl COMMAND [OPTION]...\n\nControls a coordinator, and reads its runs.\n\n"
         "Commands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-8s %s\n", commands[i].name, commands[i].help);
    puts("\n'profctl COMMAND --help' gives a command's options, and 'profctl --version' the "
         "version.\n"
         "Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but incomplete.");
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    launch_init();
    const char *name = argc > 1 ? argv[1] : "";
    const char *address = *name ? afar_find_address(argv + 1) : NULL;
    if (address)
        return afar_run(argv + 1, address);
    if (text_equal(name, "answer"))
        return command_answer(argv + 1);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_equal(name, commands[i].name))
            return commands[i].run(argv + 1);
    if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help"))
        return print_help();
    if (text_equal(name, "--version"))
        return puts("profctl " PROFCOORD_VERSION) < 0;
    if (*name)
        log_line("unknown command '%.100s'; see 'profctl --help'", name);
    else
        log_line("a command is missing; see 'profctl --help'");
    return EXIT_USAGE;
}
