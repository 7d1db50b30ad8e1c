// Writes a finished run of the made-up job as fast as it can, and prints the CPU seconds that
// finishing its recording took.
//
// usage: generate RUN NODES SECONDS HZ
#include "common/log.h"
#include "job.h"
#include "store/compactor.h"

#include <stdio.h>

struct member {
    struct job_node node;
    struct agent_row agent;
    uint64_t segment;
};

static void join(struct recording *recording, struct member *member, size_t index,
                 int64_t period_ns)
{
    char name[32];
    snprintf(name, sizeof name, "node%03zu", index);
    struct node_row row = {0, name, name, name, name, .is_sampled = true, .is_flushed = true};
    recording_put_node(recording, &row);
    recording_add_agent(recording, row.id, index + 1, "boot", &member->agent);
    recording_add_probe(recording, &member->agent, (struct clock_probe){HOUR, -HOUR, MICROSECOND});
    member->node.period_ns = period_ns;
    encoder_init(&member->node.encoder, 0, period_ns);
    job_begin_segment(&member->node, HOUR);
}

static void deliver(struct recording *recording, struct member *member)
{
    Wire__Delivery *delivery = &member->node.delivery;
    job_sample(&member->node, SECOND / member->node.period_ns);
    delivery->sequence = member->agent.sequence + 1;
    delivery->segment = member->segment =
        member->node.starts_segment ? delivery->sequence : member->segment;
    recording_add_batch(recording, &member->agent, delivery);
    job_turn_page(&member->node, false);
}

int main(int argc, char **argv)
{
    static struct job job;
    static struct member members[1000];
    struct error error = {"usage: generate RUN NODES SECONDS HZ"};
    int64_t period_ns = SECOND / (argc == 5 ? CLAMP(strtol(argv[4], NULL, 10), 1, 1000) : 1);
    struct run run = {.id = 1,
                      .started_real_ns = clock_real_ns(),
                      .nominal_period_ns = period_ns,
                      .settings.period_ns = period_ns};
    struct recording *recording;
    if (argc != 5 || !recording_open_for_writing(argv[1], &recording, &run, &error))
        return log_failure(&error, EXIT_USAGE);
    size_t count = MIN(strtoul(argv[2], NULL, 10), COUNT_OF(members));
    int64_t length_ns = strtol(argv[3], NULL, 10) * SECOND;
    struct compactor *compactor = compactor_create(recording);
    job_init(&job);
    for (size_t i = 0; i < count; i++) {
        members[i].node.job = &job;
        join(recording, &members[i], i, period_ns);
    }
    for (int64_t now_ns = 0; now_ns < length_ns; now_ns += SECOND) {
        for (size_t i = 0; i < count; i++)
            deliver(recording, &members[i]);
        while (compactor_begin_step(compactor, 0, now_ns)) {
            compactor_compute(compactor);
            compactor_finish_step(compactor);
        }
        if (now_ns / SECOND % (COUNT_OF(members) / MAX(count, 1)) == 0 && // each thousandth batch
            recording_commit(recording, now_ns, &error) == COMMIT_FAILED)
            return log_failure(&error, EXIT_FAILED);
    }
    int64_t cpu_ns = clock_cpu_ns(&system_clock);
    _Atomic int64_t done = 0;
    bool is_finished = compactor_finish_run(compactor, length_ns, &done, &error) &&
                       recording_finish(recording, length_ns, &error);
    printf("%.3f\n", seconds_from_ns(clock_cpu_ns(&system_clock) - cpu_ns));
    compactor_destroy(compactor);
    recording_close(recording);
    return is_finished ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
}
