// Puts a cluster through random faults, and checks that each batch is stored exactly once, and
// where it belongs in time.
//
// usage: simulate FIRST_SEED COUNT        SIMULATION_LOG=1 prints what happens
#include "world.h"

#include "query/catalog.h"
#include "query/coverage.h"
#include "query/scan.h"
#include "store/alignment.h"
#include "store/compactor.h"

#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAULTS 40
#define SMALL_SPOOL (2 * KIB)
#define QUIET_JITTER_NS (100 * MICROSECOND)
#define START_NS (100 * SECOND)

struct totals {
    long stored, inherited, excused, dropped, of_other_runs, left_for_other_runs, namesakes;
    long on_quiet_links, within_a_millisecond;
};

static bool one_in(struct world *world, size_t odds)
{
    return random_below(&world->random, odds) == 0;
}

static void boot(struct host *host)
{
    struct world *world = host->world;
    host->boot_ns = SECOND + world_random_ns(world, 2 * HOUR);
    host->real_offset_ns = 1000 * HOUR + world_random_ns(world, 2 * HOUR);
    host->drift = (double)(world_random_ns(world, 200) - 100) / 1e6;
    host->settings.clock_id = host->settings.machine.fingerprint = random_next(&world->random);
}

// The first two are clones, the third has a small spool, and the fourth's ends with its agent.
static void populate(struct world *world, const char *folder)
{
    world->host_count = 4 + random_below(&world->random, MAX_HOSTS - 3);
    for (size_t i = 0; i < world->host_count; i++) {
        struct host *host = &world->hosts[i];
        *host = (struct host){
            world, .settings.spool = {host->spool_folder, i == 2 ? SMALL_SPOOL : MIB, i != 3}};
        snprintf(host->spool_folder, sizeof host->spool_folder, "%.32s/spool%d", folder, (int)i);
        REQUIRE(world, mkdir(host->spool_folder, 0700) == 0);
        snprintf(host->name, sizeof host->name, "host%d", (int)MAX(i, 1));
        host->settings.node_name = host->name;
        bool is_slow = one_in(world, 3);
        for (int way = 0; way < 2; way++)
            host->delay_ns[way] =
                20 * MICROSECOND +
                world_random_ns(world, is_slow ? 80 * MILLISECOND : 100 * MICROSECOND);
        host->jitter_ns = is_slow ? world_random_ns(world, 200 * MILLISECOND) : QUIET_JITTER_NS;
        boot(host);
        host_start_agent(host);
    }
}

static void give_order(struct world *world, Wire__Verb verb, struct order *order)
{
    Wire__Command command = WIRE__COMMAND__INIT;
    command.verb = verb;
    struct error error;
    REQUIRE(world, cluster_give_order(world->cluster, &command, cluster_settings(world->cluster),
                                      order, &error));
}

static void do_harm(struct world *world)
{
    struct host *host = &world->hosts[random_below(&world->random, world->host_count)];
    // What a small spool drops is counted from what its agent says later, so that one must live.
    bool may_die = host->uplink && host->settings.spool.limit != SMALL_SPOOL;
    struct order order = {0};
    switch (random_below(&world->random, 10)) {
    case 0:
        if (world->cluster)
            coordinator_kill(world);
        break;
    case 1:
        if (may_die)
            host_kill_agent(host, one_in(world, 2) ? TERMINATED : KILLED);
        break;
    case 2:
        if (may_die && host > &world->hosts[1]) {
            host_kill_agent(host, KILLED_WITH_ITS_MACHINE);
            boot(host);
        }
        break;
    case 3:
    case 4:
        host->cut_until_ns = world->now_ns + world_random_ns(world, 40 * SECOND);
        break;
    case 5:
    case 6:
        host->is_lossy = true;
        break;
    case 7:
        host->real_offset_ns += world_random_ns(world, 2 * HOUR) - HOUR;
        break;
    default:
        if (world->cluster)
            give_order(world, one_in(world, 4) ? WIRE__VERB__SUSPEND : WIRE__VERB__RESUME, &order);
    }
    order_fini(&order);
}

static void mend(struct world *world, size_t odds)
{
    if (!world->cluster && one_in(world, odds))
        coordinator_start(world);
    for (size_t i = 0; i < world->host_count; i++)
        if (!world->hosts[i].uplink && one_in(world, odds))
            host_start_agent(&world->hosts[i]);
}

static void check_calm(struct world *world)
{
    struct order order = {0};
    give_order(world, WIRE__VERB__RESUME, &order);
    world_run_for(world, 8 * SECOND);
    REQUIRE(world, order.duties.count == world->host_count && !order_is_pending(&order));
    order_fini(&order);

    struct arena arena = {0};
    node_rows nodes = {0};
    recording_read_nodes(world->recording, &arena, &nodes);
    size_t sampled = 0, sampling = 0;
    size_t wanted = MIN((size_t)world->run.settings.nodes, world->host_count);
    array_each(node, &nodes)
        sampled += node->is_sampled;
    for (size_t i = 0; i < world->host_count; i++)
        sampling += world->hosts[i].mode == WIRE__MODE__SAMPLE;
    REQUIRE(world, nodes.count == world->host_count && sampled == wanted);
    REQUIRE(world,
            sampling == wanted || world->run.settings.rotate_ns); // a turn may just be ending
    array_fini(&nodes);
    arena_fini(&arena);
}

struct audit {
    struct world *world;
    struct totals *totals;
    struct profile profile;
    struct coverage coverage;
};

static void see_batch(void *context, const struct observation *seen)
{
    struct audit *audit = context;
    const struct profile *profile = &audit->profile;
    size_t index = strtoul(dictionary_string(&profile->dictionary, seen->sample.task), NULL, 10);
    REQUIRE(audit->world, index < audit->world->sent_batches.count && seen->weight_ns == BATCH_NS);
    struct entry *entry = &audit->world->sent_batches.items[index];
    entry->stored++;

    uint32_t node = profile->processes.items[profile->threads.items[seen->thread].process].node;
    int64_t error_ns = llabs(seen->time.start_ns - entry->start_ns);
    REQUIRE(audit->world, error_ns <= audit->coverage.nodes[node].clock_error_ns);
    bool is_quiet = entry->host->jitter_ns == QUIET_JITTER_NS;
    audit->totals->on_quiet_links += is_quiet;
    audit->totals->within_a_millisecond += is_quiet && error_ns < MILLISECOND;
}

static void check_recording(struct world *world, struct totals *totals)
{
    struct audit audit = {world, .totals = totals};
    struct error error;
    _Atomic int64_t done = 0;
    // Else the reader makes the last windows itself.
    REQUIRE(world, one_in(world, 2) ||
                       compactor_finish_run(world->compactor, world->now_ns, &done, &error));
    REQUIRE(world, recording_finish(world->recording, world->now_ns, &error) &&
                       profile_init(&audit.profile, world->recording, SELECT_EVERYTHING, &error));
    coverage_init(&audit.coverage, &audit.profile);
    profile_scan(&audit.profile, &(struct scan){.context = &audit, see_batch});
    REQUIRE(world, profile_check(&audit.profile, &error) && !catalog_damage(&audit.profile).parts);

    int64_t missing_ns = 0, counted_ns = 0;
    array_each(entry, &world->sent_batches) {
        bool is_ours = entry->run == world->run.id;
        bool is_missing = is_ours && !entry->stored && !entry->is_excused;
        REQUIRE(world, entry->stored <= is_ours);
        REQUIRE(world, !is_missing || entry->host->settings.spool.limit == SMALL_SPOOL ||
                           entry->start_ns < world->interrupted_until_ns);
        totals->left_for_other_runs +=
            is_missing && entry->host->settings.spool.limit != SMALL_SPOOL;
        missing_ns += is_missing * BATCH_NS;
        totals->stored += entry->stored;
        totals->inherited += entry->stored && entry->is_inherited;
        totals->dropped += is_missing;
        totals->excused += is_ours && !entry->stored && entry->is_excused;
        totals->of_other_runs += !is_ours;
    }
    array_each(node, &audit.profile.nodes) {
        counted_ns += node->counts.lost_ns;
        totals->namesakes += strchr(node->name, '#') != NULL;
    }
    REQUIRE(world, counted_ns == missing_ns);
    coverage_fini(&audit.coverage);
    profile_fini(&audit.profile);
}

static void begin_run(struct world *world, const char *folder)
{
    world->folder = folder;
    world->run = (struct run){random_next(&world->random), .nominal_period_ns = SECOND};
    world->run.settings =
        (struct run_settings){SECOND, UNLIMITED, UNLIMITED, .max_targets = UNLIMITED};
    if (!one_in(world, 3))
        world->run.settings.nodes = 1 + (int64_t)random_below(&world->random, world->host_count);
    if (one_in(world, 3))
        world->run.settings.rotate_ns = SECOND + world_random_ns(world, 20 * SECOND);
    coordinator_start(world);
}

// The coordinator is killed, its agents serve another run, and then it is resumed.
static void serve_another_run(struct world *world, const char *folder)
{
    const char *own_folder = world->folder;
    struct run own = world->run;
    mend(world, 1);
    coordinator_kill(world);
    world_run_for(world, world_random_ns(world, 5 * SECOND));
    begin_run(world, folder);
    world_run_for(world, world_random_ns(world, 20 * SECOND));
    coordinator_kill(world);
    // What an earlier agent left is dropped too, and nobody is there to tell of it later.
    array_each(entry, &world->sent_batches)
        entry->is_excused |= entry->is_inherited;
    world->folder = own_folder;
    world->run = own;
    world->interrupted_until_ns = world->now_ns + SECOND;
}

static void simulate(long seed, const char *folder, struct totals *totals)
{
    char earlier[PATH_MAX], later[PATH_MAX], between[PATH_MAX];
    snprintf(between, sizeof between, "%s/between", folder);
    snprintf(earlier, sizeof earlier, "%s/earlier", folder);
    snprintf(later, sizeof later, "%s/later", folder);
    struct world *world = NEW(struct world);
    *world = (struct world){seed, {seed}, .now_ns = START_NS};
    populate(world, folder);
    if (one_in(world, 3)) {
        begin_run(world, earlier);
        world_run_for(world, 5 * SECOND);
        coordinator_kill(world);
    }
    begin_run(world, later);
    for (int i = 0; i < FAULTS; i++) {
        world_run_for(world, world_random_ns(world, 4 * SECOND));
        mend(world, 3);
        do_harm(world);
    }
    if (one_in(world, 3))
        serve_another_run(world, between);
    mend(world, 1);
    world_run_for(world, 70 * SECOND);
    check_calm(world);

    const char *laggard;
    cluster_stop(world->cluster);
    world_run_for(world, 8 * SECOND);
    REQUIRE(world, !cluster_count_laggards(world->cluster, &laggard));
    for (size_t i = 0; i < world->host_count; i++) {
        struct host *host = &world->hosts[i];
        REQUIRE(world, host->mode == WIRE__MODE__RELEASE && !uplink_undelivered(host->uplink));
        REQUIRE(world, rmdir(host->spool_folder) == 0); // so nothing is left in it
        host_kill_agent(host, KILLED);
    }
    check_recording(world, totals);

    coordinator_kill(world);
    array_each(packet, &world->packets)
        buffer_fini(&packet->bytes);
    array_fini(&world->packets);
    array_fini(&world->sent_batches);
    free(world);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_USAGE;
    long first = strtol(argv[1], NULL, 10), count = strtol(argv[2], NULL, 10);
    struct totals totals = {0};
    for (long seed = first; seed < first + count; seed++) {
        char folder[] = "/dev/shm/profcoord-XXXXXX"; // where a commit waits for no disk
        if (!mkdtemp(folder))
            return EXIT_FAILED;
        simulate(seed, folder, &totals);
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    }
    // The rest are from before an agent's first good probe, or after its last.
    double aligned = (double)totals.within_a_millisecond / (double)totals.on_quiet_links;
    printf("%ld seeds: %ld batches stored once, %ld of them after their agent's end; %ld died with "
           "their agent, %ld dropped and counted,"
           " %ld of other runs kept out; %ld namesakes; %.2f%% on quiet links are within 1 ms\n",
           count, totals.stored, totals.inherited, totals.excused, totals.dropped,
           totals.of_other_runs, totals.namesakes, 100 * aligned);
    // Faults that never bite would test nothing.
    return totals.stored && totals.inherited && totals.excused && totals.dropped &&
                   totals.of_other_runs && totals.left_for_other_runs && totals.namesakes &&
                   aligned > 0.99
               ? EXIT_DONE
               : EXIT_FAILED;
}
