#include "ctl/local_agent.h"

#include "common/file.h"
#include "common/log.h"

#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// One that fails has said why.
static bool run_agent(const char *const *options, const integer_list *pids, int input_fd,
                      int output_fd)
{
    char program[PATH_MAX];
    struct buffer list = {0};
    path_beside_program("profagent", program);
    array_each(pid, pids)
        buffer_format(&list, "%s%" PRId64, list.size ? "," : "--pid=", *pid);
    text_list argv = {0};
    array_push(&argv, program);
    for (; *options; options++)
        array_push(&argv, *options);
    if (pids->count)
        array_push(&argv, buffer_text(&list));
    array_push(&argv, NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    pid_t agent;
    int status = -1,
        failure = posix_spawn(&agent, program, &actions, NULL, (char **)argv.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    buffer_fini(&list);
    array_fini(&argv);
    if (failure)
        log_line("cannot run %s: %s; install it beside profctl", program, strerror(failure));
    else if (waitpid(agent, &status, 0) == agent && WIFSIGNALED(status))
        log_line("profagent was killed by signal %d", WTERMSIG(status));
    return !status;
}

void *local_agent_ask(const char *const *options, const integer_list *pids,
                      const ProtobufCMessage *question,
                      const ProtobufCMessageDescriptor *answer_type, struct arena *arena)
{
    int input_fd = file_create_in_memory("question"), output_fd = file_create_in_memory("answer");
    struct buffer bytes = {0};
    void *answer = NULL;
    if (question)
        message_pack(question, &bytes);
    if (output_fd < 0 ||
        pwrite(input_fd, buffer_text(&bytes), bytes.size, 0) != (ssize_t)bytes.size) {
        log_line("cannot make a temporary file: %m");
    } else if (run_agent(options, pids, input_fd, output_fd)) {
        if (lseek(output_fd, 0, SEEK_SET) == 0 &&
            file_read_all(output_fd, MAX_MESSAGE_SIZE, &bytes))
            answer = message_unpack(answer_type, bytes.bytes, bytes.size, arena);
        if (!answer)
            log_line("profagent's answer is damaged");
    }
    buffer_fini(&bytes);
    close(input_fd);
    close(output_fd);
    return answer;
}
