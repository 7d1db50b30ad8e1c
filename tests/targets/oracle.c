// The truth, for the accuracy tests: a timer signal stops the interpreter between two machine
// instructions, and its own frame pointer says what it was running. Shares nothing with the agent.
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>

#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#define CODE_OF(frame) ((frame)->f_executable.bits & ~(uintptr_t)3)
#elif PY_MINOR_VERSION == 13
#include <internal/pycore_frame.h>
#define CODE_OF(frame) (uintptr_t)(frame)->f_executable
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#define CODE_OF(frame) (uintptr_t)(frame)->f_code
#else
#define CODE_OF(frame) (uintptr_t)(frame)->f_code
#endif

#if PY_MINOR_VERSION >= 13
#define LEAF current_frame
#define CALLER previous
#elif PY_MINOR_VERSION >= 11
#define LEAF cframe->current_frame
#define CALLER previous
#else
#define LEAF frame
#define CALLER f_back
#endif

// The interpreter's own stacks and traces leave out a frame that is being set up, as to create a
// generator.
#if PY_MINOR_VERSION >= 11
#define IS_INCOMPLETE _PyFrame_IsIncomplete
#else
#define IS_INCOMPLETE(frame) 0
#endif

#define MAX_CODES 65521 // a prime, far above what is watched
#define MAX_DEPTH 256
// It looks at the same seconds as the agent. A thread that is being interrupted stands still and so
// is easy to read: that must be too small a share of the time to flatter the agent.
#define MEAN_INTERVAL_NS 400000

static struct watched {
    uintptr_t code;
    int self, total, last_sample;
} watched[MAX_CODES];
static int samples;
static PyThreadState *thread;
static timer_t timer;
static sigjmp_buf escape;
static unsigned seed;

// Its entry, or else a free one.
static struct watched *find(uintptr_t code)
{
    size_t at = code % MAX_CODES;
    while (watched[at].code && watched[at].code != code)
        at = (at + 1) % MAX_CODES;
    return &watched[at];
}

static void arm(void)
{
    long interval_ns = MEAN_INTERVAL_NS / 2 + rand_r(&seed) % MEAN_INTERVAL_NS;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = interval_ns}, NULL);
}

static void count(void)
{
    int depth = 0, is_leaf = 1;
    samples++;
    for (__typeof__(thread->LEAF) frame = thread->LEAF; frame; frame = frame->CALLER) {
        struct watched *entry = find(CODE_OF(frame));
        if (++depth == MAX_DEPTH)
            break;
        if (!entry->code || IS_INCOMPLETE(frame))
            continue;
        entry->self += is_leaf;
        entry->total += entry->last_sample != samples;
        entry->last_sample = samples;
        is_leaf = 0;
    }
}

// On entering its loop, 3.11 publishes a frame pointer a moment before it sets it.
static void on_fault(int number)
{
    siglongjmp(escape, number);
}

static void on_timer(int number)
{
    (void)number;
    if (!sigsetjmp(escape, 0))
        count();
    arm();
}

void oracle_watch(PyObject *code)
{
    find((uintptr_t)code)->code = (uintptr_t)code;
}

void oracle_start(void)
{
    thread = PyThreadState_Get();
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    arm();
}

int oracle_stop(void)
{
    timer_delete(timer);
    signal(SIGSEGV, SIG_DFL);
    return samples;
}

int oracle_self(PyObject *code)
{
    return find((uintptr_t)code)->self;
}

int oracle_total(PyObject *code)
{
    return find((uintptr_t)code)->total;
}
