#include "random.h"

#include "common/map.h"

uint64_t random_next(struct random *random)
{
    return random->state = hash_mix(random->state, 1);
}

size_t random_below(struct random *random, size_t limit)
{
    return limit ? random_next(random) % limit : 0;
}

uint64_t random_damage(struct random *random, uint64_t word, uint64_t other)
{
    const uint64_t choices[] = {
        0,
        UINT64_MAX,
        INT64_MAX,
        (uint64_t)INT64_MIN,
        other,
        other,
        random_next(random),
        word + random_below(random, 64) - 32,
        word ^ UINT64_C(1) << random_below(random, 64),
        word ^ UINT64_C(0xff) << random_below(random, 8) * 8,
    };
    return choices[random_below(random, COUNT_OF(choices))];
}
