#include "diagnosis/ballot.h"

void ballot_add(struct ballot *ballot, struct vote vote)
{
    uint64_t key = (uint64_t)vote.place << 32 | vote.group, number = map_get(&ballot->indexes, key);
    ballot->sum += vote.amount;
    if (number) {
        ballot->votes.items[number - 1].amount += vote.amount;
    } else {
        array_push(&ballot->votes, vote);
        map_put(&ballot->indexes, key, ballot->votes.count);
    }
}

void ballot_fini(struct ballot *ballot)
{
    array_fini(&ballot->votes);
    map_fini(&ballot->indexes);
    ballot->sum = 0;
}

struct line {
    struct vote best;
    double amount;
};

static int by_amount(const void *a, const void *b)
{
    const struct line *first = a, *second = b;
    int order = COMPARE(second->amount, first->amount);
    return order ? order : COMPARE(first->best.place, second->best.place);
}

size_t ballot_count(const struct ballot *ballot, const struct places *places, size_t wanted,
                    struct winner winners[])
{
    struct intern frames = {0};
    ARRAY(struct line) lines = {0};
    array_each(vote, &ballot->votes) {
        uint32_t frame = places_get(places, vote->place).frame;
        uint32_t index = intern_add(&frames, &frame, sizeof frame);
        array_extend_to(&lines, index);
        lines.items[index].amount += vote->amount;
        if (vote->amount > lines.items[index].best.amount)
            lines.items[index].best = *vote;
    }
    array_sort(&lines, by_amount);
    size_t count = 0;
    array_each(line, &lines)
        if (count < wanted && line->amount > 0)
            winners[count++] = (struct winner){places_get(places, line->best.place),
                                               line->best.group, line->amount};
    array_fini(&lines);
    intern_fini(&frames);
    return count;
}

struct winner ballot_winner(const struct ballot *ballot, const struct places *places)
{
    struct winner winner = {0};
    ballot_count(ballot, places, 1, &winner);
    return winner;
}
