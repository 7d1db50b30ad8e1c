#include "sampling/step_clock.h"

#define PATIENCE_NS (2 * SECOND)
#define MIN_CHANGES_HELD 8
#define CHANGES_THAT_SHOW_JITTER 32
#define TICKS_OF_BRIEF_STEPS 4 // that are timed together
#define MAX_STEPS_BETWEEN_READS 3
#define BRIEF_MEMORY_TICKS 30
#define MAX_STEPS_A_SECOND 1000000 // a faster count has been set, as from a checkpoint

static void send_brief_steps(struct step_clock *clock)
{
    if (clock->brief.count)
        clock->sink.take(clock->sink.context, clock->number - clock->brief.count,
                         clock->brief.count, clock->brief.start_ns, clock->start_ns);
    clock->brief.count = 0;
}

static void end_steps(struct step_clock *clock, int64_t count, struct step_change change)
{
    int64_t end_ns = change.time_ns;
    // After a long wait, the first of several is the one that took the time.
    if (count > 1 && (end_ns - clock->start_ns > (count + 2) * clock->period_ns ||
                      MIN(change.unchanged_ns, end_ns) - clock->start_ns > 3 * clock->period_ns)) {
        send_brief_steps(clock);
        int64_t first_end_ns = end_ns - clock->period_ns * (count - 1) / count;
        clock->sink.take(clock->sink.context, clock->number++, 1, clock->start_ns, first_end_ns);
        clock->start_ns = first_end_ns;
        count--;
    }
    // Steps of about a tick end in ones and twos, and timing the ones alone would make them long.
    if (count > 1)
        clock->brief.until_ns = end_ns + BRIEF_MEMORY_TICKS * clock->period_ns;
    bool is_brief = count > 1 || (end_ns < clock->brief.until_ns &&
                                  end_ns - clock->start_ns < 3 * clock->period_ns);
    if (!is_brief)
        send_brief_steps(clock);
    clock->brief.start_ns = clock->brief.count ? clock->brief.start_ns : clock->start_ns;
    clock->brief.count += count;
    clock->number += count;
    clock->start_ns = end_ns;
    if (!is_brief || end_ns - clock->brief.start_ns >= TICKS_OF_BRIEF_STEPS * clock->period_ns)
        send_brief_steps(clock);
}

static void take_change(struct step_clock *clock, struct step_change change)
{
    int64_t count = change.count, time_ns = change.time_ns;
    int64_t steps = (count - clock->count) / clock->stride;
    double most =
        seconds_from_ns(time_ns - clock->start_ns + clock->period_ns) * MAX_STEPS_A_SECOND;
    if (count < clock->count || (double)steps > most) {
        // A variable starts anew with each epoch.
        end_steps(clock, 1, change);
        clock->count = count;
    } else if (steps) {
        end_steps(clock, steps, change);
        clock->count += steps * clock->stride;
    }
}

// Each change is a whole number of steps, so their common divisor is most likely one step. It can
// be several while steps are shorter than a tick and each tick has had as many. A double change
// proves little at first, since it may span two ticks, and the last change may be of part of one.
static bool prove_stride(const struct step_clock *clock, int64_t *stride)
{
    int64_t divisor = clock->is_exact, least = INT64_MAX, previous = 0;
    size_t run_count = 0; // of equal changes
    for (size_t i = 1; i < clock->held_count; i++) {
        int64_t change = llabs(clock->held[i].count - clock->held[i - 1].count);
        divisor = greatest_common_divisor(divisor, change);
        least = MIN(least, change);
        run_count += change != previous;
        previous = change;
    }
    *stride = MAX(divisor, 1);
    return clock->has_long_steps || divisor <= MAX(clock->usual_stride, 1) ||
           (least != divisor && clock->held_count > MIN_CHANGES_HELD) ||
           (run_count > 2 && clock->held_count > CHANGES_THAT_SHOW_JITTER);
}

static int64_t find_stride(const struct step_clock *clock)
{
    int64_t stride, usual = clock->usual_stride;
    return !prove_stride(clock, &stride) && usual && stride % usual == 0 ? usual : stride;
}

// The number that most of the variable's readings imply. With gradient accumulation the variable
// runs ahead of the steps, and if it starts anew with each epoch it falls behind.
static int64_t find_first_number(const struct step_clock *clock)
{
    int64_t implied[MIN_CHANGES_HELD + 1];
    size_t count = 0;
    const struct step_change *end = clock->held + MIN(clock->held_count, COUNT_OF(implied));
    for (const struct step_change *each = clock->held; each < end; each++) {
        if (each->last_variable != each->first_variable)
            return clock->number;
        if (each->first_variable >= 0)
            implied[count++] =
                each->first_variable - (each->count - clock->held->count) / clock->stride;
    }
    // A short step can end between the reads of the count and of the variable.
    int64_t slack = clock->has_long_steps ? 0 : MAX_STEPS_BETWEEN_READS;
    for (const int64_t *number = implied; number < implied + count; number++) {
        size_t equal = 0, near = 0;
        for (size_t i = 0; i < count; i++) {
            equal += implied[i] == *number;
            near += llabs(implied[i] - *number) <= slack;
        }
        if (near == count && 2 * equal > count && *number >= clock->number &&
            (count > 1 || *number <= clock->number + 1))
            return *number;
    }
    return clock->number;
}

// Short steps can pass before their counter is found. Their number shows how many did, unless the
// job has resumed or we have come late, and then there was no time for so many.
static void add_missed_steps(struct step_clock *clock, int64_t count)
{
    const struct step_change *last = &clock->held[clock->held_count - 1];
    double step_ns = (double)(last->time_ns - clock->start_ns) * (double)clock->stride /
                     (double)MAX(last->count - clock->count, 1);
    int64_t room_ns = clock->start_ns - clock->earliest_ns;
    if (count && room_ns > 0 && (double)count * step_ns <= 2 * (double)room_ns)
        clock->sink.take(clock->sink.context, clock->number - count, count,
                         clock->start_ns - MIN((int64_t)((double)count * step_ns), room_ns),
                         clock->start_ns);
}

static void settle(struct step_clock *clock)
{
    if (clock->is_settled || clock->held_count < 2)
        return;
    clock->is_settled = true;
    clock->stride = find_stride(clock);
    clock->count = clock->held->count;
    clock->number += clock->is_exact ? clock->count : 0;
    int64_t counted = clock->number;
    clock->number = find_first_number(clock);
    add_missed_steps(clock, clock->is_exact ? counted : clock->number);
    for (size_t i = 1; i < clock->held_count; i++)
        take_change(clock, clock->held[i]);
}

static void hold(struct step_clock *clock, struct step_reading reading, struct step_change change)
{
    if (!clock->held_count || reading.count != clock->held[clock->held_count - 1].count)
        clock->held[clock->held_count++] = change;
    else if (clock->held_count > 1) // the first step is often slow
        clock->has_long_steps |= reading.is_training;
    struct step_change *last = &clock->held[clock->held_count - 1];
    last->first_variable = last->first_variable < 0 ? reading.variable : last->first_variable;
    last->last_variable = reading.variable < 0 ? last->last_variable : reading.variable;
    clock->is_exact = reading.is_exact;
    clock->usual_stride = reading.usual_stride;
    clock->number = reading.first_number;
    int64_t stride;
    if (clock->held_count == COUNT_OF(clock->held) ||
        (clock->held_count > MIN_CHANGES_HELD && prove_stride(clock, &stride)))
        settle(clock);
}

void step_clock_read(struct step_clock *clock, struct step_reading reading)
{
    // A thread is read only when it has run, so a change is at most about a tick old.
    int64_t age_ns = CLAMP(reading.now_ns - clock->read_ns, 0, 2 * reading.period_ns);
    int64_t last = clock->is_settled   ? clock->count
                   : clock->held_count ? clock->held[clock->held_count - 1].count
                                       : reading.count;
    int64_t steps = CLAMP((reading.count - last) / MAX(clock->stride, 1), 1, INT32_MAX);
    int64_t time_ns = reading.now_ns - age_ns / (steps + 1);
    clock->period_ns = reading.period_ns;
    // Loading a checkpoint, or sending the first weights to the other ranks, changes counts too.
    if (!clock->start_ns && !reading.is_training)
        clock->held_count = 0;
    else if (!clock->start_ns)
        clock->start_ns = reading.now_ns - (clock->held_count ? age_ns / 2 : 0) - 1;
    if (clock->start_ns && reading.count != last)
        clock->changed_ns = time_ns = MAX(time_ns, MAX(clock->start_ns, clock->changed_ns) + 1);
    struct step_change change = {reading.count, time_ns, clock->read_ns, -1, -1};
    clock->read_ns = reading.now_ns;
    if (!clock->is_settled)
        hold(clock, reading, change);
    else if (reading.count != last)
        take_change(clock, change);
}

bool step_clock_wants_variable(const struct step_clock *clock)
{
    return !clock->is_settled;
}

void step_clock_advance(struct step_clock *clock, int64_t now_ns)
{
    if (now_ns - clock->changed_ns < PATIENCE_NS)
        return;
    settle(clock);
    send_brief_steps(clock);
}

void step_clock_restart(struct step_clock *clock)
{
    settle(clock);
    send_brief_steps(clock);
    *clock = (struct step_clock){clock->sink, MAX(clock->earliest_ns, clock->start_ns),
                                 .read_ns = clock->read_ns, .changed_ns = clock->changed_ns};
}
