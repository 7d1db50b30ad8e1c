// Each of these takes a resident page's address, and the end of its area. If something of its
// allocator's starts there, it adds the blocks and returns the size; otherwise 0.
#pragma once

#include "heap/heap.h"

uint64_t pymalloc_scan_pool(struct heap *heap, remote_address start, remote_address limit);
uint64_t mimalloc_scan_segment(struct heap *heap, remote_address start, remote_address limit);
uint64_t glibc_scan_main_heap(struct heap *heap, remote_address start, remote_address limit);
uint64_t glibc_scan_thread_heap(struct heap *heap, remote_address start, remote_address limit);
uint64_t glibc_scan_mapping(struct heap *heap, remote_address start, remote_address limit);
uint64_t musl_scan_group(struct heap *heap, remote_address start, remote_address limit);

bool pymalloc_has_pool(struct heap *heap, remote_address start, remote_address limit);
