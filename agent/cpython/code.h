// A cache of code objects. Their addresses are reused, so an entry is revalidated after 1/16 of its
// age.
#pragma once

#include "common/array.h"
#include "common/buffer.h"
#include "common/map.h"
#include "cpython/python.h"

#define RESUMES_GENERATORS 0x80 // added to the kind of an instruction
#define MAX_FRAME_SLOTS (1 << 20)
#define MANY 2 // neither a fingerprint, which is odd, nor an address

struct code {
    remote_address address;
    uint64_t fingerprint; // of its content
    char *name, *file;
    bool is_function; // and not the body of a module or class
    bool is_coroutine, has_iteration;
    uint32_t first_line, only_line; // the second is 0 if it has several

    uint32_t unit_count, first_traceable;
    uint32_t *lines; // for each code unit
    uint8_t *kinds;  // the same; see frame_instruction()
    uint32_t local_count, value_count;
    size_t frame_size;
    remote_address instructions;
    ARRAY(remote_address) bytecode_copies; // free-threaded: one for each thread

    // Where frames are in a chunk.
    bool runs_generators, has_run_as_generator;
    bool is_called_plainly; // with its function left on the caller's value stack
    uint8_t moves;          // how often, of UINT8_MAX, it has just stopped being the leaf
    uint8_t patience;       // how many rounds of looks its callers are worth; 0 before the first

    // Where frames are on the heap. Each is 0 for none yet, or MANY.
    uint64_t only_caller; // a fingerprint
    remote_address only_frame;
    remote_address last_caller; // a frame
    uint64_t proven_site;       // the instruction that was last proven to call it
    bool is_recursive;
    remote_address function; // that was last seen to have this code

    uint32_t version;
    bool is_importable, has_reused_address;
    int64_t loaded_ns, trusted_until_ns, used_ns;

    // The rest is the callers'.
    struct {
        uint64_t generation;
        uint32_t function, file;
    } ids;
    struct {
        bool is_known, is_own, imports;
        uint32_t first_rule, end_rule; // all of its rules lie between these
        uint8_t phase;
        const struct framework *framework; // whose plumbing it is
    } kind;
    bool has_true_file; // or none that can be found
};

struct code_cache {
    const struct python *python;
    int64_t now_ns;
    struct map by_address;
    ARRAY(struct code *) all; // with those that were replaced, to which a stack may still point
    size_t size;
    struct map calls; // see stack/known_calls.h
    struct buffer name, file, table, bytecode;
};

void code_cache_init(struct code_cache *cache, const struct python *python);
void code_cache_fini(struct code_cache *cache);

// Starts a tick. Only this frees entries.
void code_cache_advance(struct code_cache *cache, int64_t now_ns);
bool code_cache_has(const struct code_cache *cache, remote_address address);
// Null if there is no code object at `address`.
struct code *code_cache_lookup(struct code_cache *cache, remote_address address);

void code_cache_set_file(struct code_cache *cache, struct code *code, const char *file);

// Where the instructions of a frame that runs copy number `copy` start.
remote_address code_instructions(const struct python *python, struct code *code, uint32_t copy);
// The stretch of those around `unit` that is of one line. Leaves the outputs alone if it is
// unknown.
void code_find_line(const struct code *code, remote_address instructions, int32_t unit,
                    remote_address *start, remote_address *end);

// Without its class or enclosing function.
const char *code_bare_name(const struct code *code);
