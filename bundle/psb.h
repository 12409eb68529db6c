/* The synchronisation points of a PT stream, where decoding can start and chunks are cut. */
#pragma once

#include "bundle/reader.h"

#define PSB_BYTES 16
/* More than any PSB+ needs. */
#define PSB_PLUS_MAX_BYTES 256

/* The offset of the first PSB, or `bytes.size`. */
size_t psb_find(struct bytes bytes);

struct psb_status {
	bool has_tsc, has_ip;
	bool in_guest; /* a virtual machine was running: its TSC and its address are left out */
	uint64_t tsc; /* the low 56 bits */
	uint64_t ip;
	size_t size_bytes; /* with its PSBEND; 0 without one */
};

/* Reads the PSB+ at the start of `bytes`. Returns false if the bytes end before it does. */
bool psb_parse(struct bytes bytes, struct psb_status *out);
