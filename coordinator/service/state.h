// What the files of this module share. All of it belongs to the loop's thread, unless it says
// otherwise.
#pragma once

#include "cluster/cluster.h"
#include "export/dump_groups.h"
#include "model/checkup.h"
#include "push/otlp_push.h"
#include "service/hang_watch.h"
#include "service/job_watch.h"
#include "service/maintenance.h"
#include "service/metrics.h"
#include "service/metrics_server.h"
#include "service/parts.h"
#include "service/readings.h"
#include "service/results.h"
#include "service/service.h"

enum run_state {
    RUN_RUNNING,
    RUN_DRAINING,
    RUN_WRITING,
    RUN_DONE
};

// A profctl that waits for its answer.
struct caller {
    connection_id connection;
    enum {
        AWAITS_NODES,
        AWAITS_SUMMARY,
        GETS_SUMMARY, // the one being read
        AWAITS_OUTCOME,
        HAS_OUTCOME, // and may fetch the run
    } stage;
    struct order order;
    int64_t deadline_ns;
    struct arena arena;
    const Wire__Command *command;    // in that
    struct dump_groups *dump_groups; // for a dump
    cJSON *report;                   // for a trace, heaps or checkups
    int64_t asked_real_ns;
};

struct service {
    uv_loop_t *loop;
    const struct clock *clock;
    const struct service_settings *settings;
    struct server *server;
    struct recording *recording; // the worker's alone while writing
    struct cluster *cluster;
    struct ray_watch *ray;
    struct maintenance maintenance;
    struct hang_watch hang_watch;
    struct job_watch job_watch;
    struct readings *readings;
    struct metrics_server *metrics; // or null
    struct service_counts counts;
    int64_t next_metrics_ns;
    struct otlp_push *otlp; // or null
    struct part_watch part_watch;
    struct run run;
    bool has_resumed, has_met_node;
    int64_t stop_at_ns; // or 0
    int64_t origin_ns;  // the run's start on our monotonic clock

    enum run_state state;
    uv_timer_t timer;
    uv_timer_cb on_timer;
    uv_work_t work;
    int64_t deadline_ns, done_ns, next_denial_log_ns;
    struct {
        int64_t time_ns; // 0 if there was none
        const char *cause;
    } last_denial;
    struct results results; // the worker's too, but for its progress
    int interruptions;      // since the stop began
    bool has_failed, is_suspended;
    struct error failure;

    ARRAY(struct caller) callers;
    int64_t next_reassurance_ns;
    struct {
        uv_work_t work;
        bool is_busy;
        int64_t now_ns, lowered_period_ns;
        const Wire__Command *snapshot; // or null for the summary
        struct arena arena;            // holds that
        cJSON *hangs;                  // a copy of the watch's; or null
        struct buffer summary;         // compressed; empty if it failed
        struct error failure;
    } status; // a worker's while busy
};

// In state.c.
int64_t service_time_ns(const struct service *service);
void service_begin_stop(struct service *service, int64_t timeout_ns);
void service_settle_soon(struct service *service);

// In self_check.c.
void service_check_itself(const struct service *service, struct checkup *checkup);

// In commands.c.
void commands_obey(struct service *service, connection_id connection, const Wire__Command *command);
// Answers those that can be answered, and tells the rest how things stand. Call it after a commit.
void commands_attend(struct service *service);
void commands_take_dump(void *context, const struct node *node, const Wire__Dump *dump);
void commands_take_trace_report(void *context, const struct node *node,
                                const Wire__TraceReport *report);
void commands_take_heap_report(void *context, const struct node *node,
                               const Wire__HeapReport *report);
void commands_take_checkup(void *context, const struct node *node, const Wire__Checkup *report);
void commands_forget_caller(struct service *service, connection_id connection);
void commands_fini(struct service *service);
