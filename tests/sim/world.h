// The real uplink, cluster and recording, joined by a network and clocks that a seed decides.
#pragma once

#include "../fuzz/random.h"
#include "cluster/cluster.h"
#include "codec/encoder.h"
#include "uplink/handover.h"

#include <stdio.h>

#define MAX_HOSTS 24
#define BATCH_NS SECOND
#define MAX_UNSAVED_BATCHES 2

#define REQUIRE(world, condition)                                                              \
    ((condition) ? (void)0                                                                     \
                 : (fprintf(stderr, "seed %ld, at %.3f s: %s:%d: %s\n", (world)->seed,         \
                            seconds_from_ns((world)->now_ns), __FILE__, __LINE__, #condition), \
                    exit(EXIT_FAILED)))

struct host {
    struct world *world;
    struct uplink_settings settings;
    char name[16], spool_folder[64];
    int64_t boot_ns, real_offset_ns; // its clocks at our 0
    double drift;
    int64_t delay_ns[2], jitter_ns; // of its link, each way

    struct uplink *uplink; // null while its agent is down
    struct handover handover;
    int64_t next_second_ns;
    Wire__Mode mode;
    uint64_t run;
    struct encoder encoder;
    int batches_left; // in the segment

    connection_id connection;
    bool is_lossy; // nothing more gets through on that
    int64_t last_due_ns[2];
    int64_t cut_until_ns;
};

// Each batch has one task, whose name is its index in the list of sent batches.
struct entry {
    const struct host *host;
    uint64_t run, instance;
    int64_t start_ns;  // in truth
    bool is_excused;   // it may have ended with its agent
    bool is_inherited; // its agent ended before the receipt, and must have left it to the next
    int stored;
};

struct packet {
    int64_t due_ns;
    enum {
        CONNECTED,
        UNREACHABLE,
        HUNG_UP,
        REPLY,
        REQUEST, // from here on, to the coordinator
        DISCONNECTED,
    } kind;
    struct host *host;
    connection_id connection;
    struct buffer bytes;
};

struct world {
    long seed;
    struct random random;
    int64_t now_ns;
    struct host hosts[MAX_HOSTS];
    size_t host_count;
    ARRAY(struct entry) sent_batches;

    ARRAY(struct packet) packets; // in order of sending
    connection_id last_connection;

    const char *folder;
    struct run run;
    struct recording *recording;
    struct compactor *compactor;
    struct cluster *cluster;        // null while the coordinator is down
    connection_id first_connection; // that this one has had
    int64_t next_settle_ns;
    int64_t interrupted_until_ns; // by another run, for which agents dropped what they held
};

int64_t world_random_ns(struct world *world, int64_t limit_ns);
void world_run_for(struct world *world, int64_t time_ns);

void coordinator_start(struct world *world);
void coordinator_kill(struct world *world);

void host_start_agent(struct host *host);
enum agent_end {
    TERMINATED,
    KILLED,
    KILLED_WITH_ITS_MACHINE,
};
void host_kill_agent(struct host *host, enum agent_end end);
