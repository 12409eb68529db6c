/* Finds the very file that a process mapped, even if it is deleted or in a container. These calls can block.
 */
#pragma once

#include <sys/stat.h>

#include "bundle/reader.h"

struct mapped_file {
	int32_t tid;
	int32_t elder_pid; /* a process with the same root folder; 0 if unknown */
	uint64_t start, size_bytes;
	dev_t device;
	uint64_t inode;
	uint64_t wall_ns; /* when it was mapped; 0 if it was found mapped */
	const char *path;
};

/* Gives an O_PATH descriptor, which has touched nothing yet. */
[[nodiscard]] struct error *mapped_file_find(const struct mapped_file *file, struct stat *out_status,
					     int *out_fd);

/* Opens for reading what an O_PATH descriptor names, unless that is a device, a pipe or the like. */
[[nodiscard]] struct error *regular_file_reopen(int path_fd, int *out_fd);
