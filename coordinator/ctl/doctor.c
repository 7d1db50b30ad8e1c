#include "ctl/commands.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "ctl/link_check.h"
#include "ctl/local_agent.h"
#include "export/checks.h"

#include <unistd.h>

struct doctor {
    struct remote_flags link;
    text_list nodes;
    integer_list pids;
    int64_t timeout_ns;
    bool checks_cluster;

    struct checkup own;
    cJSON *checks;
};

static void check_this_node(struct doctor *doctor)
{
    struct checkup *own = &doctor->own;
    // The address goes into the command that starts an agent with more privilege.
    const char *address = doctor->link.coordinator;
    const char *options[] = {"--checkup", address ? "--coordinator" : NULL, address, NULL};
    const Wire__Checkup *agents =
        local_agent_ask(options, &doctor->pids, NULL, &wire__checkup__descriptor, &own->arena);
    if (agents) {
        checks_add(doctor->checks, "", agents);
        checkup_compare_version(own, agents, "profagent", "profctl");
        return;
    }
    char path[PATH_MAX];
    path_beside_program("profagent", path);
    checkup_add(own, "agent", CHECK_FAILED, "%s did not check this node; standard error says why",
                path);
    checkup_cure(own, "%s", access(path, X_OK) == 0 ? "profagent --check" : UPGRADE_COMMAND);
}

static void add_silent_node(cJSON *checks, const char *node)
{
    struct checkup checkup;
    checkup_init(&checkup);
    checkup_add(&checkup, "agent", CHECK_FAILED,
                "did not answer: its agent has ended, is cut off, or is older than this check");
    checkup_cure(&checkup, "profctl doctor --coordinator HEAD");
    checks_add(checks, node, &checkup.message);
    checkup_fini(&checkup);
}

static bool add_nodes(struct doctor *doctor, const Wire__Answer *answer, struct error *error)
{
    cJSON *checks;
    if (!answer_summary(answer, &checks, error))
        return false;
    while (checks->child)
        cJSON_AddItemToArray(doctor->checks, cJSON_DetachItemViaPointer(checks, checks->child));
    cJSON_Delete(checks);
    for (size_t i = 0; i < answer->n_unconfirmed; i++)
        add_silent_node(doctor->checks, answer->unconfirmed[i]);
    if (!answer->confirmed && !answer->n_unconfirmed) {
        checkup_add(&doctor->own, "agent", CHECK_FAILED, "none has joined the coordinator");
        checkup_cure(&doctor->own, "profagent --coordinator HEAD    # on each node");
    }
    return true;
}

// False if the user asked for what cannot be had, such as a node that the run lacks.
static bool ask_coordinator(struct doctor *doctor, struct remote *remote, struct error *error)
{
    struct checkup *own = &doctor->own;
    Wire__Command command =
        remote_command(WIRE__VERB__CHECKUP, &doctor->nodes, &(integer_list){0}, &own->arena);
    command.brief = !doctor->checks_cluster;
    command.timeout_ns = doctor->timeout_ns;
    int64_t asked_real_ns = clock_real_ns();
    const Wire__Answer *answer;
    bool has_answer = remote_ask(remote, &command, &answer, error) &&
                      (answer->checkup || FAIL(error, "the run has ended"));
    if (!has_answer && !doctor->checks_cluster) {
        checkup_add(own, "version", CHECK_WARNING, "the coordinator did not check itself: %s",
                    error->text);
        return true;
    }
    if (!has_answer)
        return false;
    checks_add(doctor->checks, "coordinator", answer->checkup);
    checkup_compare_clock(own, answer->checkup, "the coordinator", "this node", asked_real_ns);
    checkup_compare_version(own, answer->checkup, "the coordinator", "profctl");
    return !doctor->checks_cluster || add_nodes(doctor, answer, error);
}

static int examine(struct doctor *doctor)
{
    struct endpoint endpoint;
    struct error error;
    if (!remote_find(&doctor->link, &endpoint, &error))
        return log_failure(&error, EXIT_USAGE);
    if (!doctor->checks_cluster)
        check_this_node(doctor);
    struct remote *remote = remote_create();
    bool is_done = !link_check(&doctor->own, remote, &endpoint, doctor->link.token_file,
                               doctor->link.coordinator || doctor->checks_cluster) ||
                   ask_coordinator(doctor, remote, &error);
    remote_close(remote);
    checks_add(doctor->checks, "", &doctor->own.message);
    return is_done ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
}

static int run(struct doctor *doctor)
{
    struct error error;
    cJSON *json = cJSON_CreateObject();
    doctor->checks = cJSON_AddArrayToObject(json, "checks");
    checkup_init(&doctor->own);
    int status = examine(doctor);
    if (status == EXIT_DONE && !doctor->link.json)
        checks_print(doctor->checks, stdout);
    else if (status == EXIT_DONE && !json_write(json, NULL, &error))
        status = log_failure(&error, EXIT_FAILED);
    if (status == EXIT_DONE && checks_have_failure(doctor->checks))
        status = EXIT_FAILED;
    checkup_fini(&doctor->own);
    cJSON_Delete(json);
    return status;
}

int command_doctor(char **argv)
{
    struct doctor doctor = {0};
    const struct option_spec options[] = {
        {"all", .flag = &doctor.checks_cluster, .never_from_environment = true,
         .help = "have the agent of every node check it"},
        {"node", .value_name = "NAME", .texts = &doctor.nodes, .never_from_environment = true,
         .help = "only of this node, or shell pattern; repeatable"},
        {"pid", .value_name = "PID", .integers = &doctor.pids, .min = 1, .max = INT32_MAX,
         .never_from_environment = true,
         .help = "here, try to read only this process and its descendants; repeatable"},
        TIMEOUT_OPTION(&doctor.timeout_ns),
        REMOTE_OPTIONS(&doctor.link),
        {0},
    };
    const struct command_spec command = {
        "profctl doctor", "[OPTION]...",
        "Checks permission to read, the token, the way to the coordinator, clocks, versions, disk\n"
        "space, perf and the GPU's driver, on this node or on all. Prints a cure for each failure.",
        .options = options};
    int status;
    if (options_parse(&command, argv, &status)) {
        doctor.checks_cluster |= doctor.nodes.count > 0;
        status = doctor.checks_cluster && doctor.pids.count
                     ? options_complain(&command, "--pid is for this node; drop --all and --node")
                     : run(&doctor);
    }
    array_fini(&doctor.nodes);
    array_fini(&doctor.pids);
    return status;
}
