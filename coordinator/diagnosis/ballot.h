// Which line has the most of something.
#pragma once

#include "diagnosis/places.h"

struct vote {
    uint32_t place;
    uint32_t group; // a string
    double amount;  // may be negative, so that a ballot can hold a difference
};

// Zeroed is empty.
struct ballot {
    ARRAY(struct vote) votes;
    struct map indexes; // plus 1
    double sum;
};

struct winner {
    struct place place; // this and the group are those that gave the line the most
    uint32_t group;
    double amount; // of the whole line; 0 if nothing won
};

void ballot_add(struct ballot *ballot, struct vote vote);
void ballot_fini(struct ballot *ballot);

// Fills `winners` with the best lines, and returns how many have more than nothing.
size_t ballot_count(const struct ballot *ballot, const struct places *places, size_t wanted,
                    struct winner winners[]);
struct winner ballot_winner(const struct ballot *ballot, const struct places *places);
