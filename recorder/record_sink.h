/* Where a part of the recorder puts the records that it makes. */
#pragma once

#include "bundle/record.h"

struct record_sink {
	/* The record is valid during the call. */
	void (*put)(void *context, const struct record *record);
	void *context;
};

static inline void sink_put(struct record_sink sink, struct record record)
{
	sink.put(sink.context, &record);
}
