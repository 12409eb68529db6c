/* Files that hold nothing but PT, as LLDB and libipt's tools write them. */
#pragma once

#include "decoder/formats/import/import.h"
#include "decoder/formats/import/input.h"

/* Adds the file as the lane's whole trace, and widens the manifest's window and flags to what it holds. */
[[nodiscard]] struct error *bare_pt_add(struct import *import, uint32_t lane, Input *input);

/* The lane of a per-thread trace. */
void bare_pt_assign(struct import *import, uint32_t lane, int32_t pid, int32_t tid);

/* Feeds a part of the file to a cutter without keeping it in memory. */
void bare_pt_feed(Cutter *cutter, Input *input, struct bytes part, uint64_t near_tsc);
