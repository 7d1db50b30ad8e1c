#include "cpython/stack/known_calls.h"

#define MAX_CALLS 8192
#define RARE_ONE_IN 8
#define NO_SITE 1 // a site is stored as its unit + 2

static uint64_t key_of(const struct raw_frame *caller, const struct raw_frame *callee)
{
    return hash_mix(caller ? hash_mix(0, caller->code->fingerprint) : 0, callee->code->fingerprint);
}

static uint64_t proofs_key(uint64_t key)
{
    return hash_mix(key, 1);
}

static bool is_counted(const struct raw_frame *caller, const struct raw_frame *callee)
{
    return caller && (caller->code->is_coroutine || callee->code->is_coroutine);
}

// Coroutines take each other's addresses so quickly that now and then a false call is proven. So a
// call that was proven only rarely is not accepted without proof.
static bool is_rare(const struct code_cache *codes, const struct raw_frame *caller,
                    const struct raw_frame *callee)
{
    return is_counted(caller, callee) &&
           map_get(&codes->calls, proofs_key(key_of(caller, callee))) * RARE_ONE_IN <
               map_get(&codes->calls, proofs_key(key_of(NULL, callee)));
}

static void count_proof(struct code_cache *codes, uint64_t key)
{
    map_put(&codes->calls, proofs_key(key), map_get(&codes->calls, proofs_key(key)) + 1);
}

bool known_calls_find(const struct code_cache *codes, const struct raw_frame *caller,
                      const struct raw_frame *callee, int32_t *site)
{
    uint64_t value = map_get(&codes->calls, key_of(caller, callee));
    *site = caller && value - 2 < caller->code->unit_count ? (int32_t)(value - 2) : UNKNOWN_UNIT;
    return value && !is_rare(codes, caller, callee);
}

static bool may_be_site(const struct code_cache *codes, const struct raw_frame *caller,
                        const struct raw_frame *callee)
{
    struct raw_frame known = *caller;
    known_calls_find(codes, caller, callee, &known.unit);
    return frame_instruction(caller) == INSTRUCTION_ITERATE ||
           frame_instruction(&known) != INSTRUCTION_ITERATE;
}

void known_calls_add(struct code_cache *codes, const struct raw_frame *caller,
                     const struct raw_frame *callee)
{
    if (codes->calls.count >= MAX_CALLS)
        map_clear(&codes->calls);
    uint64_t key = key_of(caller, callee);
    if (is_counted(caller, callee)) {
        count_proof(codes, key);
        count_proof(codes, key_of(NULL, callee));
    }
    if (caller && caller->unit >= 0 && may_be_site(codes, caller, callee))
        map_put(&codes->calls, key, (uint64_t)caller->unit + 2);
    else if (!map_get(&codes->calls, key))
        map_put(&codes->calls, key, NO_SITE);
}

bool known_calls_have_context(const struct code_cache *codes, const struct raw_frame *context,
                              const struct raw_frame *generator)
{
    return map_get(&codes->calls, ~key_of(context, generator));
}

void known_calls_add_context(struct code_cache *codes, const struct raw_frame *context,
                             const struct raw_frame *generator)
{
    map_put(&codes->calls, ~key_of(context, generator), NO_SITE);
}

bool known_calls_allow(const struct code_cache *codes, const struct raw_frame *caller,
                       const struct raw_frame *callee)
{
    return frame_is_likely_caller(caller, callee) && may_be_site(codes, caller, callee);
}
