/* The kernel's PERF_RECORD_AUX, which it writes whenever the trace stops. */
#pragma once

#include <linux/perf_event.h>

#include "bundle/reader.h"

/* The driver interrupts the trace after no fewer bytes than this. */
#define AUX_LEAST_REGION_BYTES 4096

struct aux_record {
	uint64_t end_offset, size_bytes, flags;
	bool ends_in_loss;
};

/*
 * `previous` is the same buffer's last record, or zeroed. After a truncation the driver may start again, and
 * the kernel then turns the event off a moment later, with a short record that has no flag.
 */
static inline struct aux_record aux_record_read(struct bytes body, const struct aux_record *previous)
{
	struct reader r = reader_over(body, "AUX record");
	uint64_t offset = reader_le64(&r), size = reader_le64(&r), flags = reader_le64(&r);
	bool turned_off = (previous->flags & PERF_AUX_FLAG_TRUNCATED) && size < AUX_LEAST_REGION_BYTES;

	return (struct aux_record){ offset + size, size, flags,
				    turned_off ||
					    (flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)) };
}
