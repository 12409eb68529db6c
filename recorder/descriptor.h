/* File descriptors that close themselves. -1 is "none". */
#pragma once

#include <unistd.h>

static inline void fd_clear(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

#define AUTO_FD __attribute__((cleanup(fd_clear))) int
