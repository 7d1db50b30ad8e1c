// Finds every block, by the headers that the allocators keep beside them.
#pragma once

#include "heap/heap.h"

void heap_scan(struct heap *heap);
