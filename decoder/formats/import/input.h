/* A file to import, mapped into memory. */
#pragma once

#include "bundle/reader.h"

typedef struct Input Input;

/* Regular files only, so that a name in a trace cannot make us wait on a pipe or read a device. */
[[nodiscard]] struct error *input_open(const char *path, Input **out);
/* For a name from the user. "-" is standard input; a pipe is first copied to a temporary file. */
[[nodiscard]] struct error *input_open_stream(const char *path, Input **out);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

const char *input_path(const Input *input);
struct bytes input_bytes(const Input *input);

/* Counts bytes as read, and now and then gives their pages back. All pointers stay valid. */
void input_consume(Input *input, size_t size_bytes);
