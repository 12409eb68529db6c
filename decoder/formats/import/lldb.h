/* LLDB's trace bundles: a JSON description (see `trace schema intel-pt` in LLDB) and the files it names. */
#pragma once

#include "decoder/formats/import/import.h"
#include "decoder/formats/import/input.h"

[[nodiscard]] struct error *import_lldb(struct import *import, const Input *description);
