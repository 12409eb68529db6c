/* Which thread had which lane, when, and who woke whom. Read from the bundle on demand. Any thread may ask.
 */
#pragma once

#include "decoder/schedule/tasks.h"

typedef struct Schedule Schedule;

struct schedule_event {
	uint64_t tsc;
	enum record_kind kind; /* RECORD_SWITCH, RECORD_WAKE, RECORD_RUNNING or RECORD_LOSS */
	union {
		enum leave_reason reason; /* of a switch */
		bool in_interrupt; /* of a wake */
	};
	const struct thread *from; /* the one that left, or the waker; NULL if unknown */
	union {
		const struct thread *to; /* the one that came, was woken or is running; NULL if unknown */
		uint64_t until_tsc; /* of a loss */
	};
};

/* A thread's turn on a lane. It lasts until the next slice starts. */
struct slice {
	uint64_t start_tsc;
	const struct thread *thread; /* NULL where switch records are missing */
	const struct thread *first_owner, *last_owner; /* of such a slice, where the records around it tell */
	bool switched_in; /* it starts at a switch record */
};

Schedule *schedule_new(Bundle *bundle, Tasks *tasks);
void schedule_free(Schedule *schedule);

/* The lane's STREAM_SCHEDULE, or NULL. */
Stream *schedule_stream(const Schedule *schedule, uint32_t lane);

/*
 * A lane's events come in pages, numbered like the chunks of its STREAM_SCHEDULE, which stream_find()
 * searches by time. Returns a reference to an array of struct schedule_event in time order, not to be
 * changed.
 */
GArray *schedule_page(Schedule *schedule, uint32_t lane, size_t index);

/* Replaces `out` with struct slice that cover the time and one more on each side. The first starts at 0. */
void schedule_slices(Schedule *schedule, uint32_t lane, uint64_t from_tsc, uint64_t to_tsc, GArray *out);

/* The index of the slice that holds `tsc`. */
size_t slices_find(const GArray *slices, uint64_t tsc);
