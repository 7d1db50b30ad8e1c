// Seeded, so that a failure can be run again.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

uint64_t random_next(struct random *random);
size_t random_below(struct random *random, size_t limit);
// A word that is likely to hurt in the place of `word`. `other` is a word from somewhere else.
uint64_t random_damage(struct random *random, uint64_t word, uint64_t other);
