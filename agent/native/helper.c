#include "native/helper.h"

#include "common/file.h"
#include "os/procfs.h"

#include <sys/mman.h>

#define PATIENCE_NS (100 * MILLISECOND)
#define WAITS_FOR_A_START 5
#define START_LIMIT_NS (30 * SECOND) // its libraries may be on a slow file system
#define START_INTERVAL_NS SECOND
#define STARTS_IN_A_BURST 4
#define STRIKES_OF_AN_ADDRESS 2 // one may be chance, since anyone can kill the helper
#define STRIKES_OF_A_LIBRARY 8

static struct capture *share_capture(int *fd)
{
    *fd = file_create_in_memory("capture");
    void *shared =
        *fd >= 0 && ftruncate(*fd, sizeof(struct capture)) == 0
            ? mmap(NULL, sizeof(struct capture), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0)
            : MAP_FAILED;
    return shared == MAP_FAILED ? NULL : shared;
}

struct helper *helper_create(struct error *error)
{
    struct helper *helper = NEW(struct helper);
    helper->patience_ns = PATIENCE_NS;
    if ((helper->capture = share_capture(&helper->capture_fd)))
        return helper;
    error_format(error, "cannot make shared memory: %m");
    helper_destroy(helper);
    return NULL;
}

void helper_destroy(struct helper *helper)
{
    if (!helper)
        return;
    if (helper->process.pid)
        helper_process_stop(&helper->process);
    if (helper->capture)
        munmap(helper->capture, sizeof *helper->capture);
    if (helper->capture_fd >= 0)
        close(helper->capture_fd);
    map_fini(&helper->strikes);
    free(helper);
}

int64_t helper_cpu_ns(struct helper *helper)
{
    int64_t cpu_ns = helper->process.pid ? procfs_cpu_ns(helper->process.pid) : 0;
    helper->cpu_ns = MAX(helper->cpu_ns, cpu_ns);
    return helper->earlier_cpu_ns + helper->cpu_ns;
}

uint64_t helper_new_space(struct helper *helper)
{
    return ++helper->last_space;
}

// Processes that load the same file share its strikes.
static struct strike_keys make_keys(const struct library *library, remote_address address)
{
    uint64_t file = hash_mix(library->identity, library->inode);
    return (struct strike_keys){hash_mix(file, address - library->image.bias), file};
}

static bool is_harmful(const struct helper *helper, struct strike_keys suspect)
{
    return map_get(&helper->strikes, suspect.address) >= STRIKES_OF_AN_ADDRESS ||
           map_get(&helper->strikes, suspect.library) >= STRIKES_OF_A_LIBRARY;
}

static void add_strike(struct helper *helper, uint64_t key)
{
    if (key)
        map_put(&helper->strikes, key, map_get(&helper->strikes, key) + 1);
}

// Damaged rules do their harm when they are first used, and would do it to every new helper.
static void give_up_process(struct helper *helper, bool hangs)
{
    add_strike(helper, helper->suspect.address);
    add_strike(helper, helper->suspect.library);
    helper->earlier_cpu_ns = helper_cpu_ns(helper);
    helper->cpu_ns = helper->deadline_ns = 0;
    int signal = helper_process_stop(&helper->process);
    if (hangs)
        error_format(&helper->trouble, "hung");
    else if (signal)
        error_format(&helper->trouble, "ended by signal %d", signal);
    else
        error_format(&helper->trouble, "ended");
}

static bool send_outcome(struct helper *helper, enum answer_outcome outcome,
                         struct library_extent extent)
{
    struct answer answer = {outcome, .library = extent};
    return helper_process_send(&helper->process, &answer, offsetof(struct answer, page));
}

// One that only had to wait for a CPU keeps what it has learnt.
static void receive_owed(struct helper *helper, bool waits, int64_t now_ns)
{
    const struct helper_message *message = &helper->message;
    enum reception reception = helper_process_receive(&helper->process, waits, &helper->message);
    if (reception == RECEIVED && message->kind == MESSAGE_HELLO && message->failure) {
        give_up_process(helper, false);
        error_format(&helper->trouble, "could not start: %s", strerror(message->failure));
    } else if (reception == RECEIVED &&
               (message->kind == MESSAGE_HELLO || message->kind == MESSAGE_FRAMES)) {
        helper->deadline_ns = 0;
    } else if (reception == RECEIVED_END ||
               (reception == RECEIVED &&
                !send_outcome(helper, ANSWER_TOO_LATE, (struct library_extent){0}))) {
        give_up_process(helper, false);
    } else if (now_ns >= helper->deadline_ns) {
        give_up_process(helper, true);
    }
}

static void start(struct helper *helper, int64_t now_ns)
{
    struct error error;
    helper->next_start_ns =
        MAX(helper->next_start_ns, now_ns - (STARTS_IN_A_BURST - 1) * START_INTERVAL_NS) +
        START_INTERVAL_NS;
    if (!helper_process_start(&helper->process, helper->capture_fd, &error)) {
        error_format(&helper->trouble, "could not start: %s", error.text);
        return;
    }
    helper->suspect = (struct strike_keys){0};
    helper->deadline_ns = now_ns + START_LIMIT_NS;
    helper_process_set_patience(&helper->process, helper->patience_ns);
    for (int i = 0; i < WAITS_FOR_A_START && helper->deadline_ns; i++)
        receive_owed(helper, true, now_ns);
}

void helper_tend(struct helper *helper, int64_t now_ns)
{
    if (helper->deadline_ns)
        receive_owed(helper, false, now_ns);
    if (!helper->process.pid && now_ns >= helper->next_start_ns)
        start(helper, now_ns);
}

static struct library_extent find_extent(const struct library *library)
{
    if (!library->identity)
        return (struct library_extent){0};
    // A damaged header can claim all that follows. Rules find their code by 32-bit offsets.
    remote_address end = MIN(library->image.end, library->end + INT32_MAX);
    return (struct library_extent){library->header, end, library->image.unwind_index};
}

static bool tell_library(struct helper *helper, const struct library *library, remote_address code)
{
    helper->suspect = make_keys(library, code);
    return send_outcome(helper, ANSWER_FOUND,
                        is_harmful(helper, helper->suspect) ? (struct library_extent){0}
                                                            : find_extent(library));
}

static bool answer_question(struct helper *helper, struct libraries *libraries)
{
    struct question question = helper->message.question;
    const struct library *library = libraries_find(libraries, question.code);
    if (library && helper->message.kind == MESSAGE_WHICH_LIBRARY)
        return tell_library(helper, library, question.code);

    struct library_extent extent = library ? find_extent(library) : (struct library_extent){0};
    struct answer answer = {ANSWER_FOUND, .library = extent};
    if (question.page >= extent.start && question.page < extent.end &&
        memory_read(libraries->memory, question.page & -PAGE_BYTES, PAGE_BYTES, answer.page))
        return helper_process_send(&helper->process, &answer, sizeof answer);
    return send_outcome(helper, ANSWER_ABSENT, extent);
}

// RECEIVED means the frames.
static enum reception converse(struct helper *helper, uint64_t space, struct libraries *libraries)
{
    int64_t deadline_ns = clock_monotonic_ns() + helper->patience_ns;
    if (!helper_process_send(&helper->process, &(struct request){space}, sizeof(struct request)))
        return RECEIVED_END;
    do {
        enum reception reception = helper_process_receive(&helper->process, true, &helper->message);
        if (reception != RECEIVED || helper->message.kind == MESSAGE_FRAMES)
            return reception;
        if (!answer_question(helper, libraries))
            return RECEIVED_END;
    } while (clock_monotonic_ns() < deadline_ns);
    return RECEIVED_NOTHING;
}

const struct walk *helper_walk(struct helper *helper, uint64_t space, struct libraries *libraries,
                               int64_t now_ns)
{
    if (helper->process.pid && !helper->deadline_ns) {
        helper->suspect = (struct strike_keys){0};
        enum reception reception = converse(helper, space, libraries);
        if (reception == RECEIVED)
            return &helper->message.walk;
        if (reception == RECEIVED_END)
            give_up_process(helper, false);
        else
            helper->deadline_ns = now_ns + HELPER_HANG_NS;
    }
    // A failure that has just made it start again is the better explanation.
    if (!*helper->trouble.text || (helper->deadline_ns && now_ns - helper->next_start_ns > MINUTE))
        error_format(&helper->trouble, "was late");
    return NULL;
}
