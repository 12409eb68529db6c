/* Something that changed the machine's state, on its way to the state stream. */
#pragma once

#include "bpf/events.h"
#include "recorder/images.h"

enum event_kind {
	EVENT_RECORD, /* the record says it all */
	EVENT_EXEC, /* record.task, with the new name */
	EVENT_MAP, /* record.map, whose image is still to be found from `file` */
	EVENT_POKE, /* record.code and `old_bytes` */
	EVENT_KERNEL_CODE, /* record.code, whose bytes are still to be read */
	EVENT_KERNEL_CODE_GONE,
	EVENT_NOTICE,
	EVENT_LOSS, /* events are missing from record.tsc on */
};

struct event {
	enum event_kind kind;
	struct record record; /* its time is always set */
	struct mapped_file file;
	Opening *opening;
	struct bytes old_bytes;
	struct notice notice;
	uint8_t storage[]; /* what the pointers above point into */
};

/* With a copy of `bytes` and a NUL as its storage. Free it with g_free(). */
static inline struct event *event_new(enum event_kind kind, uint64_t tsc, struct bytes bytes)
{
	struct event *event = g_malloc0(sizeof(*event) + bytes.size + 1);

	event->kind = kind;
	event->record.tsc = tsc;
	if (bytes.size)
		memcpy(event->storage, bytes.data, bytes.size);
	return event;
}

static inline struct bytes bytes_of_text(const char *text)
{
	return (struct bytes){ (const uint8_t *)text, strlen(text) };
}
