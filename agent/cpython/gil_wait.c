// A GIL is made of mutexes and condition variables. With glibc, their futexes are all inside it.
// With musl, each waiter for a condition has a futex of its own, in a record on its stack. The
// records form a list, and the condition points to the first.
#include "cpython/gil_wait.h"

#define FUTEX_IN_RECORD 20       // which starts with the address of the one before
#define MAX_RECORD_DISTANCE 1024 // from the stack pointer
#define MAX_WAITERS 256
#define MAX_GIL_WORDS 64

// 0 if the futex is in no such record.
static remote_address find_first_waiter(struct memory *memory, struct thread_wait wait)
{
    remote_address record = wait.futex - FUTEX_IN_RECORD, before;
    if (record - wait.sp > MAX_RECORD_DISTANCE || record % sizeof record)
        return 0;
    for (int i = 0; i < MAX_WAITERS && (before = memory_word(memory, record)); i++)
        record = before;
    return record;
}

static bool points_to(const struct python *python, const struct gil *gil, remote_address record)
{
    remote_address words[MAX_GIL_WORDS];
    size_t count = MIN((size_t)python->layout.gil_size / sizeof *words, MAX_GIL_WORDS);
    bool is_read = memory_read(python->memory, gil->address, count * sizeof *words, words);
    for (size_t i = 0; is_read && i < count; i++)
        if (words[i] == record)
            return true;
    return false;
}

bool gil_is_awaited(const struct threads *threads, const struct python *python,
                    struct thread_wait wait)
{
    if (!wait.futex || !threads->interpreters.count)
        return false;
    array_each(interpreter, &threads->interpreters)
        if (wait.futex - interpreter->gil.address < (size_t)python->layout.gil_size)
            return true;
    remote_address first = find_first_waiter(python->memory, wait);
    array_each(interpreter, &threads->interpreters)
        if (first && points_to(python, &interpreter->gil, first))
            return true;
    return false;
}
