/* The messages between emulator.cc and emulated.c. Each number is an int64_t.
 *
 * A call is a count of blocks, and for each its kind, address, size and bytes. The first block is
 * the name of the kernel's signature, and the second its sg_values. The answer is the bytes of each
 * block of pages, the status, the bytes of scratch memory, and the context's message. */
#pragma once

/* NOLINTNEXTLINE(performance-enum-size): this is C too. */
enum BlockKind { BLOCK_PLAIN, BLOCK_VALUES, BLOCK_TENSOR, BLOCK_ROWS, BLOCK_PAGES };
