/*
 * libflightpt reads the bundles that flightpt-rec records: it lists their threads, and moves a cursor over
 * every instruction and event of one thread or of the whole machine.
 *
 * The library never prints, and no bundle makes it exit: trace that is lost or damaged is a gap among the
 * items. Strings and structs that it returns are its own, and structs may grow at their end in later
 * releases. Names come from the traced machine and can hold any bytes.
 *
 * Any thread may use a trace. A cursor is for one thread at a time.
 */
#ifndef FLIGHTPT_H
#define FLIGHTPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Such as "1.0.0". */
const char *flightpt_version(void);

/* What can fail returns NULL for success, and otherwise an error that the caller frees. */
struct flightpt_error {
	const char *message; /* what was tried, and why it failed */
	const char *remedy; /* what to do about it, or NULL */
};

/* Accepts NULL. */
void flightpt_error_free(struct flightpt_error *error);

/* Traces */

struct flightpt_trace;

/*
 * Opens a bundle, at a cost that does not grow with the length of its trace. `debug_dirs` is NULL, or a list
 * that ends with NULL of folders to search for debug files by build id.
 */
struct flightpt_error *flightpt_open(const char *path, const char *const *debug_dirs,
				     struct flightpt_trace **out);

/* Its cursors must have been freed. Accepts NULL. */
void flightpt_close(struct flightpt_trace *trace);

/*
 * How many cores each later cursor decodes on, its caller's included. The default is all of them; with 1 the
 * library starts no threads.
 */
void flightpt_set_jobs(struct flightpt_trace *trace, unsigned int jobs);

struct flightpt_thread {
	int32_t pid, tid; /* both 0 for the idle thread of each CPU */
	const char *comm; /* its last name */
	uint64_t instructions;
	uint64_t gaps;
};

/*
 * The threads that ran, by index from 0 in the order of pid and tid; NULL after the last. They last until the
 * trace is closed. The first call decodes the whole trace.
 */
const struct flightpt_thread *flightpt_thread(struct flightpt_trace *trace, size_t index);

/* Cursors */

struct flightpt_cursor;

/* Over one of flightpt_thread()'s threads; or, with NULL, over all CPUs merged in time order. */
struct flightpt_cursor *flightpt_cursor_new(struct flightpt_trace *trace,
					    const struct flightpt_thread *thread);

/* Over whichever threads had this id, without decoding anything to list them. It is empty if none did. */
struct flightpt_cursor *flightpt_cursor_new_for_tid(struct flightpt_trace *trace, int32_t tid);

/* Accepts NULL. */
void flightpt_cursor_free(struct flightpt_cursor *cursor);

enum flightpt_item_kind {
	FLIGHTPT_INSTRUCTION,
	FLIGHTPT_EVENT, /* see flightpt_event() */
	FLIGHTPT_GAP, /* instructions may be missing here: flightpt_event() gives the cause */
};

#define FLIGHTPT_UNKNOWN (-1)

struct flightpt_item {
	enum flightpt_item_kind kind;
	int32_t cpu; /* FLIGHTPT_UNKNOWN in a trace that was recorded per thread */
	int32_t pid, tid; /* FLIGHTPT_UNKNOWN for a gap that nobody owns */
	uint64_t address; /* for an event or a gap, where it happened if that is known, and otherwise 0 */
	/* Estimates: see flightpt_time_bounds(). They are 0 and FLIGHTPT_UNKNOWN in a trace without time. */
	uint64_t tsc;
	int64_t time_ns; /* from the start of the bundle */
};

/*
 * Each move returns the item that it reached, or NULL past an end. From a new cursor, flightpt_next() goes to
 * the first item and flightpt_previous() to the last; from past an end, they come back to it. The item, and
 * all that is told of it below, is valid until the cursor moves again.
 */
const struct flightpt_item *flightpt_next(struct flightpt_cursor *cursor);
const struct flightpt_item *flightpt_previous(struct flightpt_cursor *cursor);
const struct flightpt_item *flightpt_first(struct flightpt_cursor *cursor);
const struct flightpt_item *flightpt_last(struct flightpt_cursor *cursor);

/* To the first item at or after that time. */
const struct flightpt_item *flightpt_seek_time(struct flightpt_cursor *cursor, int64_t time_ns);

/*
 * To an id from flightpt_id() or from the command line. Fails, and leaves the cursor where it was, if it
 * names nothing in the bundle or belongs to another thread.
 */
struct flightpt_error *flightpt_seek_id(struct flightpt_cursor *cursor, const char *id,
					const struct flightpt_item **out);

/* The cursor's item. These return NULL or false if it is not on one, or on one of another kind. */

/* Such as "3.120.4711". It is the same for every cursor over this bundle. */
const char *flightpt_id(struct flightpt_cursor *cursor);

/* The name that its thread had then. */
const char *flightpt_comm(struct flightpt_cursor *cursor);

/* Nanoseconds since 1970. False if the bundle has no wall-clock time. */
bool flightpt_wall_ns(struct flightpt_cursor *cursor, uint64_t *out);

/* The times between which it must have happened. False if the trace has no time. */
bool flightpt_time_bounds(struct flightpt_cursor *cursor, int64_t *out_earliest_ns, int64_t *out_latest_ns);

struct flightpt_symbol {
	const char *function; /* demangled; "file+0x1a30" if it has no symbol */
	uint64_t offset; /* of the instruction in it */
	const char *file; /* such as "libc.so.6" or "[kernel]" */
};

const struct flightpt_symbol *flightpt_symbol(struct flightpt_cursor *cursor);

/* In AT&T's syntax. */
const char *flightpt_disassembly(struct flightpt_cursor *cursor);

/* "call", "return", "jump", "cond jump", "far call", "far return", "far jump" or "other". */
const char *flightpt_control_flow(struct flightpt_cursor *cursor);

struct flightpt_source {
	const char *function, *file; /* NULL if unknown */
	uint32_t line, column; /* 0 if unknown */
};

/*
 * At depth 0, the instruction's own line. If that was inlined, depth 1 is the line of the call, and so on
 * outwards. NULL after the last, and without debug information. It is valid until the next call.
 */
const struct flightpt_source *flightpt_source(struct flightpt_cursor *cursor, size_t depth);

struct flightpt_event {
	/* "gap", "switch", "cpu change", "interrupt", "pause", "resume", "ptwrite", "power", "tsx begin",
	 * "tsx commit" or "tsx abort" */
	const char *name;
	const char *cause; /* of a gap, such as "overflow" or "missing code"; otherwise NULL */
	const char *file; /* the path of the code that was missing or wrong, or NULL */
	int32_t from_cpu; /* where the thread last ran, if it has just moved; otherwise FLIGHTPT_UNKNOWN */
	uint64_t payload; /* of a PTWRITE */
};

const struct flightpt_event *flightpt_event(struct flightpt_cursor *cursor);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
