// A block is the unit of storage: up to some thousands of facts, column by column, in one zstd
// frame with a checksum. docs/recording.md gives the bytes.
#pragma once

#include "common/buffer.h"
#include "store/alignment.h"

// What a block's step says of it. Any other is the length of a rollup's slices, of which it is one.
#define STEP_RAW (-1) // facts as they were recorded
#define STEP_WHOLE 0  // of the whole window

#define KIND_DICTIONARY 31 // not of facts: the window's Dictionary

struct block {
    int64_t id;
    enum fact_kind kind;
    field_set fields;
    int64_t step_ns;
    int64_t agent; // 0 if it is of all
    struct time_range time;
    int64_t rows;
    struct buffer bytes;
};

typedef ARRAY(struct block) block_list;

void block_list_clear(block_list *blocks); // and frees it

// Adds as many blocks as the facts need, each like `model`. If that has no time, each gets its
// facts'. Their times are by the clock of `alignment`, which may be null for the run's.
void block_list_add(block_list *blocks, struct block model, const struct facts *facts,
                    const struct alignment *alignment);

// Replaces the facts with the block's: their times, which are then the run's, and the wanted
// fields. Their texts are in `plain`. False if it is damaged. The caller must check their ids.
MUST_CHECK bool block_decode(const struct block *block, field_set wanted, struct buffer *plain,
                             struct facts *facts);
