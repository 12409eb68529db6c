/* The packets from one PSB to the next. No return in it is compressed against a call before it. */
#pragma once

#include "bundle/psb.h"

struct segment {
	const uint8_t *start, *end;
	struct psb_status status;
	/* Its instructions end where the next segment's begin. */
	bool has_next_ip;
	uint64_t next_ip;
};
