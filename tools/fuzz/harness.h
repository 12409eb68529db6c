/* What the fuzz targets share. */
#pragma once

#include "bundle/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A file in memory, for code that wants a path. */
struct memory_file {
	int fd;
	char path[32];
};

struct memory_file memory_file_of(struct bytes bytes);
void memory_file_close(struct memory_file *file);
#define AUTO_MEMORY_FILE __attribute__((cleanup(memory_file_close))) struct memory_file

/* For a step that no input may make fail. */
void must(struct error *err);
