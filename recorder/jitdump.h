/* The jitdump format, in which a JIT announces its code. The bytes are a tenant's, and may end anywhere. */
#pragma once

#include "recorder/record_sink.h"

/* A longer record is skipped. */
#define JITDUMP_MAX_RECORD_BYTES (RECORD_MAX_CODE_BYTES + (64U << 10))

struct jitdump {
	uint64_t offset; /* of the first byte not yet used */
	bool has_header;
	bool stamps_are_tsc; /* otherwise they are CLOCK_MONOTONIC */
};

/*
 * Parses the whole records in `bytes`, which start at dump->offset, and moves that past them. Each load is
 * put as a CODE record without a pid, with the file's stamp as its time.
 */
[[nodiscard]] struct error *jitdump_parse(struct jitdump *dump, struct bytes bytes, struct record_sink sink);
