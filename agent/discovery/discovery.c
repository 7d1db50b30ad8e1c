#include "discovery/discovery.h"

#include "common/clock.h"
#include "common/text.h"
#include "model/role.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_NEW_PIDS 1024 // past this, listing /proc is cheaper than trying each
#define MAX_QUICK_PIDS 32
#define LISTING_INTERVAL_NS (2 * MINUTE)
#define MAX_ANCESTORS 256
#define YOUTH_NS (5 * SECOND) // launchers exec early...
#define ELDERS_PER_UPDATE 64  // ...so the rest take turns
#define MAX_LOOK_INTERVAL_NS (2 * SECOND)
#define LOAD_MEMORY_NS (100 * MILLISECOND)
#define FAULTS_OF_A_FORK 8 // that has begun to run Python, which writes to many pages
#define FORK_PATIENCE_NS SECOND
#define WORKING_LOAD 0.04 // more than an idle Ray worker has

static void end_program(struct discovery *discovery, struct process *process, bool has_died)
{
    struct program *program = process->program;
    if (!program)
        return;
    if (discovery->events.ending && process->is_listed)
        discovery->events.ending(discovery->events.context, program, has_died);
    array_each(other, &discovery->processes)
        if ((*other)->program && (*other)->program->parent == program)
            (*other)->program->parent = NULL;
    for (size_t i = discovery->programs.count; i-- > 0;)
        if (discovery->programs.items[i] == program)
            array_remove(&discovery->programs, i);
    process->is_listed = false;
    program_destroy(program);
    process->program = NULL;
    discovery->version++;
}

// Across a whole node, most children are no part of the job.
static bool counts_children(const struct discovery *discovery, const struct process *process)
{
    return discovery->sampled_since_ns &&
           (discovery->scope.roots.count || (process->program && process->program->is_chosen));
}

static bool is_unsampled(const struct process *process)
{
    const struct program *program = process->program;
    return !program || !(program->is_chosen || role_is_infrastructure(program->info.role));
}

static void hand_account_to_parent(struct discovery *discovery, struct process *process)
{
    struct process *parent = map_get_pointer(&discovery->by_pid, process->parent);
    int64_t missed_ns = child_cpu_take_missed(&process->children, true);
    discovery->missed_ns += counts_children(discovery, process) ? missed_ns : 0;
    // What it used since its clock was last read is not known.
    double load = is_unsampled(process) ? 0 : MAX(process->program->load, 1);
    int64_t last_ns = (int64_t)(load * (double)(discovery->now_ns - process->checked_ns));
    if (process->is_ours)
        process->unsampled_ns = 0; // its time is no part of the job's
    if (parent)
        child_cpu_explain(&parent->children, &process->children,
                          process->cpu_ns - process->unsampled_ns + last_ns);
}

// Its entry in `processes` goes at the next sweep.
static void forget(struct discovery *discovery, struct process *process)
{
    hand_account_to_parent(discovery, process);
    end_program(discovery, process, true);
    family_leave(&discovery->family, process->membership);
    map_remove(&discovery->by_pid, process->pid);
    process->pid = 0;
}

static bool has_wanted_user(const struct discovery *discovery, pid_t pid)
{
    return discovery->scope.user == ANY_USER ||
           procfs_status_first(pid, "Uid:") == discovery->scope.user;
}

// Shells and other launchers may stand between the two.
static const struct program *find_parent(const struct discovery *discovery,
                                         const struct process *process)
{
    for (int i = 0;
         i < MAX_ANCESTORS && (process = map_get_pointer(&discovery->by_pid, process->parent)); i++)
        if (process->program && process->program->info.role != WIRE__ROLE__NON_PYTHON)
            return process->program;
    return NULL;
}

// What a raylet starts may be anyone's, unless it was admitted by its id.
static bool is_under_raylet(const struct discovery *discovery, const struct process *process)
{
    for (int i = 0; i < MAX_ANCESTORS && !process->is_root &&
                    (process = map_get_pointer(&discovery->by_pid, process->parent));
         i++)
        if (process->program && text_equal(process->program->info.title, "raylet"))
            return true;
    return false;
}

static bool find_ray_job(const struct program *program, uint32_t *id)
{
    struct label label;
    return labels_find(program->info.labels.text, "ray.job", &label) &&
           ray_job_parse(label.value, id);
}

// A Ray worker keeps its first job for life, so a program that is listed stays so.
static void list_if_wanted(struct discovery *discovery, struct process *process)
{
    const struct ray_jobs *jobs = &discovery->scope.ray_jobs;
    struct program *program = process->program;
    uint32_t id;
    if (!program || process->is_listed)
        return;
    if (jobs->count && program->info.role != WIRE__ROLE__RAY_INFRA &&
        (find_ray_job(program, &id) ? !ray_jobs_has(jobs, id) && !process->is_root
                                    : is_under_raylet(discovery, process)))
        return;
    process->is_listed = true;
    array_push(&discovery->programs, program);
    discovery->version++;
}

// An idle worker that begins to work has been given a job.
static bool may_have_new_job(const struct process *process)
{
    uint32_t id;
    return process->program && !process->is_listed && process->program->load > WORKING_LOAD &&
           process->program->info.role == WIRE__ROLE__RAY_WORKER &&
           !find_ray_job(process->program, &id);
}

// A fork that has yet to run has its parent's thread id in its memory. And one that only prepares
// an exec, as after vfork(), would pass for Python, and its program's failure for a death.
static bool is_unstarted_fork(const struct discovery *discovery, const struct process *process,
                              const struct process_stat *stat)
{
    return !process->program && stat->is_fork && stat->minor_faults < FAULTS_OF_A_FORK &&
           discovery->now_ns - process->started_ns < FORK_PATIENCE_NS;
}

// This is costly, so it is done less often as the program ages.
static void look(struct discovery *discovery, struct process *process,
                 const struct process_stat *stat)
{
    if ((process->is_unstarted = is_unstarted_fork(discovery, process, stat)))
        return;
    if (process->program && process->program->info.role == WIRE__ROLE__NON_PYTHON &&
        stat->virtual_size != process->virtual_size && program_has_loaded_python(process->program))
        end_program(discovery, process, false);
    if (process->program) {
        discovery->version += program_refresh(process->program);
    } else if (stat->virtual_size != process->virtual_size && !process->is_ours &&
               has_wanted_user(discovery, process->pid)) {
        // Only a process that has mapped something new can have loaded Python.
        if ((process->program = program_create(process->pid, stat, find_parent(discovery, process),
                                               discovery->scope.rules, discovery->admits_all)))
            process->program->started_ns = process->started_ns;
    }
    list_if_wanted(discovery, process);
    process->virtual_size = stat->virtual_size;
    process->has_run = false;
    process->next_look_ns = discovery->now_ns + MIN((discovery->now_ns - process->started_ns) / 4,
                                                    MAX_LOOK_INTERVAL_NS);
}

// A process loses its memory first, and is a zombie only once all of that is freed.
static bool is_alive(pid_t pid, struct process_stat *stat)
{
    return procfs_stat(pid, stat) && stat->virtual_size;
}

static bool is_in_scope(const struct discovery *discovery, const struct process_stat *stat)
{
    return discovery->scope.roots.count ? family_has(&discovery->family, &discovery->scope, stat)
                                        : !stat->is_kernel_thread;
}

// Null if it is gone or out of scope. It has yet to be looked at.
static struct process *enlist(struct discovery *discovery, pid_t pid, bool is_root,
                              struct process_stat *stat)
{
    int64_t cpu_ns = procfs_cpu_ns(pid);
    if (cpu_ns < 0 || !is_alive(pid, stat) || !(is_root || is_in_scope(discovery, stat)))
        return NULL;
    int64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) -
                     (int64_t)stat->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));
    struct process *process = NEW(struct process);
    *process = (struct process){
        .pid = pid,
        .parent = stat->parent,
        .start_ticks = stat->start_ticks,
        .image = stat->image,
        .is_root = is_root,
        .is_ours = pid == getpid() || pid == discovery->helper_pid,
        .has_run = true,
        .cpu_ns = cpu_ns,
        .checked_ns = discovery->now_ns,
        .started_ns = discovery->now_ns - MAX(age_ns, 0),
        .membership = family_join(&discovery->family, pid, stat, is_root),
    };
    bool is_new = discovery->sampled_since_ns && process->started_ns > discovery->sampled_since_ns;
    process->unsampled_ns = is_new ? cpu_ns : 0;
    child_cpu_restart(&process->children, is_new ? 0 : stat->children_cpu_ns);
    array_push(&discovery->processes, process);
    map_put_pointer(&discovery->by_pid, pid, process);
    return process;
}

static bool add(struct discovery *discovery, pid_t pid, bool is_root)
{
    struct process_stat stat;
    struct process *process = enlist(discovery, pid, is_root, &stat);
    if (process)
        look(discovery, process, &stat);
    return process;
}

static void update_load(struct program *program, int64_t used_ns, int64_t elapsed_ns)
{
    if (program && elapsed_ns > 0)
        program->load = (program->load * (double)LOAD_MEMORY_NS + (double)MAX(used_ns, 0)) /
                        (double)(LOAD_MEMORY_NS + elapsed_ns);
}

static void note_cpu(const struct discovery *discovery, struct process *process, int64_t cpu_ns)
{
    int64_t used_ns = cpu_ns - process->cpu_ns;
    update_load(process->program, used_ns, discovery->now_ns - process->checked_ns);
    process->unsampled_ns += discovery->sampled_since_ns && is_unsampled(process) ? used_ns : 0;
    process->cpu_ns = cpu_ns;
    process->checked_ns = discovery->now_ns;
    if (process->program)
        process->program->cpu_ns = cpu_ns;
}

// A process whose CPU clock stands still has done nothing, and that is one system call to learn.
static void check(struct discovery *discovery, struct process *process, bool is_suspect)
{
    pid_t pid = process->pid;
    int64_t cpu_ns = procfs_cpu_ns(pid);
    bool has_just_run = cpu_ns != process->cpu_ns, has_restarted = cpu_ns < process->cpu_ns;
    if (cpu_ns >= process->cpu_ns)
        note_cpu(discovery, process, cpu_ns);
    process->has_run |= has_just_run;
    bool is_look_due = process->has_run &&
                       (discovery->now_ns >= process->next_look_ns || may_have_new_job(process));
    // A program that is being sampled shows its end or exec by becoming unreadable, and a daemon
    // that is left out can wait for its next look.
    const struct program *program = process->program;
    bool is_watched = program &&
                      (program->target || (role_is_infrastructure(program->info.role) &&
                                           program->info.role != WIRE__ROLE__NON_PYTHON)) &&
                      !has_restarted;
    if ((!has_just_run || is_watched) && !is_look_due && !is_suspect)
        return;

    struct process_stat stat = {0};
    bool is_there = is_alive(pid, &stat);
    if (stat.start_ticks == process->start_ticks) {
        process->parent = stat.parent;
        process->children.reaped_ns = stat.children_cpu_ns;
    }
    if (!is_there || stat.start_ticks != process->start_ticks) {
        forget(discovery, process);
        add(discovery, pid, false);
        return;
    }
    family_update(&discovery->family, &process->membership, &stat);
    if (stat.image != process->image) {
        end_program(discovery, process, false);
        process->image = stat.image;
        process->virtual_size = 0;
        process->started_ns = discovery->now_ns;
        is_look_due = true;
    }
    if (is_look_due)
        look(discovery, process, &stat);
}

void discovery_check(struct discovery *discovery, pid_t pid, int64_t now_ns)
{
    discovery->now_ns = now_ns;
    struct process *process = map_get_pointer(&discovery->by_pid, pid);
    if (process)
        check(discovery, process, true);
}

void discovery_check_all(struct discovery *discovery, int64_t now_ns)
{
    discovery->now_ns = now_ns;
    // Children first, and by index, since a check may add a process.
    for (size_t i = discovery->processes.count; i-- > 0;) {
        struct process *process = discovery->processes.items[i];
        if (process->pid && (process->program || discovery->scope.roots.count))
            check(discovery, process, true);
    }
}

void discovery_count_missed(struct discovery *discovery, bool counts)
{
    discovery->sampled_since_ns = counts ? discovery->now_ns : 0;
    discovery->missed_ns = 0;
    array_each(each, &discovery->processes) {
        struct process *process = *each;
        struct process_stat stat;
        if (counts && (process->program || discovery->scope.roots.count) &&
            procfs_stat(process->pid, &stat))
            child_cpu_restart(&process->children, stat.children_cpu_ns);
    }
}

int64_t discovery_take_missed_ns(struct discovery *discovery, bool is_last)
{
    int64_t sum_ns = discovery->missed_ns;
    discovery->missed_ns = 0;
    array_each(process, &discovery->processes) {
        int64_t missed_ns = child_cpu_take_missed(&(*process)->children, is_last);
        sum_ns += counts_children(discovery, *process) ? missed_ns : 0;
    }
    return sum_ns;
}

void discovery_admit_all(struct discovery *discovery, bool admits_all)
{
    if (discovery->admits_all == admits_all)
        return;
    discovery->admits_all = admits_all;
    array_each(each, &discovery->processes) {
        struct process *process = *each;
        struct process_stat stat;
        if (process->program && process->program->info.role == WIRE__ROLE__NON_PYTHON)
            end_program(discovery, process, false);
        process->virtual_size = 0;
        if (admits_all && process->pid && is_alive(process->pid, &stat))
            look(discovery, process, &stat);
    }
}

struct newcomer {
    uint64_t start_ticks;
    pid_t pid;
};

static int by_start(const void *a, const void *b)
{
    const struct newcomer *first = a, *second = b;
    int order = COMPARE(first->start_ticks, second->start_ticks);
    return order ? order : COMPARE(first->pid, second->pid);
}

// Once ids have wrapped around, a child can have a lower one than its parent, which must come
// first.
static void list_everything(struct discovery *discovery)
{
    pid_list pids = {0};
    ARRAY(struct newcomer) newcomers = {0};
    procfs_list("/proc", &pids);
    array_each(pid, &pids) {
        struct process_stat stat;
        if (!map_get(&discovery->by_pid, *pid) && procfs_stat(*pid, &stat) &&
            !stat.is_kernel_thread)
            array_push(&newcomers, (struct newcomer){stat.start_ticks, *pid});
    }
    array_sort(&newcomers, by_start);
    array_each(newcomer, &newcomers)
        add(discovery, newcomer->pid, false);
    array_fini(&newcomers);
    array_fini(&pids);
    discovery->next_listing_ns = discovery->now_ns + LISTING_INTERVAL_NS;
}
void discovery_admit(struct discovery *discovery, pid_t pid)
{
    struct process *known = map_get_pointer(&discovery->by_pid, pid);
    if (known) {
        known->has_run = true;
        known->next_look_ns = 0;
        check(discovery, known, true);
    } else if (add(discovery, pid, true)) {
        discovery->next_listing_ns = 0; // for its descendants
    }
}

void discovery_admit_ray_job(struct discovery *discovery, uint32_t id)
{
    ray_jobs_add(&discovery->scope.ray_jobs, id);
    array_each(process, &discovery->processes)
        list_if_wanted(discovery, *process);
    discovery->version++;
}

static void find_new(struct discovery *discovery)
{
    // An id is given out a moment before its process shows, so each is tried twice.
    pid_t first = discovery->earlier_last_pid + 1, last = procfs_last_pid(discovery->loadavg_fd);
    bool has_wrapped =
        last < discovery->last_pid || discovery->last_pid < discovery->earlier_last_pid;
    discovery->earlier_last_pid = discovery->last_pid;
    discovery->last_pid = last;
    if (!last || has_wrapped || last - first > MAX_NEW_PIDS ||
        discovery->now_ns >= discovery->next_listing_ns) {
        list_everything(discovery);
        return;
    }
    for (pid_t pid = first; pid <= last; pid++) {
        if (map_get(&discovery->by_pid, pid))
            discovery_check(discovery, pid, discovery->now_ns);
        else
            add(discovery, pid, false);
    }
}

bool discovery_find_forks(struct discovery *discovery, int64_t now_ns)
{
    pid_t last = procfs_last_pid(discovery->loadavg_fd);
    pid_t first =
        MAX(MAX(discovery->last_quick_pid, discovery->last_pid), last - MAX_QUICK_PIDS) + 1;
    uint64_t version = discovery->version;
    discovery->now_ns = now_ns;
    discovery->last_quick_pid = last;
    for (pid_t pid = last - MAX_QUICK_PIDS + 1; pid <= last; pid++) {
        struct process *process = map_get_pointer(&discovery->by_pid, pid);
        if (process && process->is_unstarted)
            check(discovery, process, true);
    }
    for (pid_t pid = first; pid <= last; pid++) {
        struct process_stat stat;
        struct process *process =
            map_get(&discovery->by_pid, pid) ? NULL : enlist(discovery, pid, false, &stat);
        const struct program *parent = process ? find_parent(discovery, process) : NULL;
        // Any other is costly to look at, and may be gone by the next discovery.
        if (process && stat.is_fork &&
            (parent ? parent->image == stat.image : discovery->scope.roots.count))
            look(discovery, process, &stat);
    }
    return discovery->version != version;
}

void discovery_update(struct discovery *discovery, int64_t now_ns)
{
    discovery->now_ns = now_ns;
    size_t count = discovery->processes.count;
    discovery->cursor = count ? (discovery->cursor + ELDERS_PER_UPDATE) % count : 0;
    for (size_t i = count; i-- > 0;) {
        struct process *process = discovery->processes.items[i];
        bool has_turn = (i + count - discovery->cursor) % count < ELDERS_PER_UPDATE;
        if (process->pid &&
            (process->program || has_turn || now_ns - process->started_ns < YOUTH_NS))
            check(discovery, process, false);
        if (!process->pid) {
            free(process);
            array_remove(&discovery->processes, i);
        }
    }
    find_new(discovery);
}

bool discovery_init(struct discovery *discovery, struct scope scope, struct discovery_events events,
                    int64_t now_ns, struct error *error)
{
    *discovery = (struct discovery){.scope = scope, .events = events, .now_ns = now_ns};
    discovery->scope.rules = scope.rules ? scope.rules : rulebook_of_frameworks();
    discovery->loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (!procfs_is_ours())
        return FAIL(error, "/proc is missing or of another PID namespace; mount this namespace's");
    array_each(root, &scope.roots)
        if (!map_get(&discovery->by_pid, *root) && !add(discovery, *root, true))
            return FAIL(error, "there is no process %d; check --pid", *root);
    discovery->last_pid = discovery->earlier_last_pid = procfs_last_pid(discovery->loadavg_fd);
    list_everything(discovery);
    return true;
}

void discovery_fini(struct discovery *discovery)
{
    array_each(process, &discovery->processes)
        end_program(discovery, *process, false);
    array_each(process, &discovery->processes)
        free(*process);
    array_fini(&discovery->processes);
    array_fini(&discovery->programs);
    map_fini(&discovery->by_pid);
    family_fini(&discovery->family);
    if (discovery->loadavg_fd >= 0)
        close(discovery->loadavg_fd);
}
