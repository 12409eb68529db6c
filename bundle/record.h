/*
 * Sideband records: what a decoder must know that PT does not say. Ids are those of the root pid namespace.
 * Strings are never NULL once decoded; they and byte ranges borrow from the buffer that was decoded.
 */
#pragma once

#include "bundle/content.h"

#define TID_IDLE 0
#define TID_UNKNOWN (-1)
/* The `pid` of mappings and code that every process sees. */
#define PID_KERNEL (-1)

enum record_kind {
	/* STREAM_SCHEDULE */
	RECORD_SWITCH = 1,
	RECORD_RUNNING = 2,
	RECORD_WAKE = 3,
	/* Either stream */
	RECORD_LOSS = 4,
	/* STREAM_STATE, in any order: records apply by time, and in stream order where times are equal */
	RECORD_TASK = 5,
	RECORD_FORK = 6,
	RECORD_EXEC = 7,
	RECORD_EXIT = 8,
	RECORD_IMAGE = 9,
	RECORD_MAP = 10,
	RECORD_CODE = 11,
	RECORD_CLOCK = 12,
	RECORD_SIGNAL = 13,
	RECORD_TRIGGER = 14,
	RECORD_CODE_SET = 15,
	RECORD_KINDS
};

/* Why a thread left its CPU. */
enum leave_reason {
	LEAVE_UNKNOWN = 0,
	LEAVE_PREEMPTED = 1, /* still runnable */
	LEAVE_SLEEP = 2,
	LEAVE_UNINTERRUPTIBLE = 3,
	LEAVE_DEAD = 4,
	LEAVE_REASONS
};

/* Stamped before the kernel changes stacks. Either side may be TID_UNKNOWN. */
struct switch_record {
	int32_t prev_pid, prev_tid;
	int32_t next_pid, next_tid;
	uint32_t reason; /* enum leave_reason */
};

/* Who is on the CPU, without a switch. Each ring file starts with one, so a quiet CPU keeps its owner. */
struct running_record {
	int32_t pid, tid;
};

/* On the waker's lane. */
struct wake_record {
	int32_t waker_tid, woken_tid;
	uint32_t in_interrupt; /* the waker only happened to be on the CPU */
};

/* Records of this stream are missing between the record's time and `until_tsc`. */
struct loss_record {
	uint64_t until_tsc;
};

/* The thread exists and has this name from now on. Checkpoints repeat it. */
struct task_record {
	int32_t pid, tid;
	int32_t inner_pid, inner_tid; /* in its own pid namespace; 0 if unknown or the same */
	const char *comm;
};

/* A new thread with its parent's name. With a new pid it is also a new process, with a copy of the map. */
struct fork_record {
	int32_t pid, tid;
	int32_t parent_pid, parent_tid;
};

/* Empties the process's map. The thread that was `tid` goes on with the id `pid`. */
struct exec_record {
	int32_t pid, tid;
};

/* The thread still runs kernel code for a while. */
struct exit_record {
	int32_t pid, tid;
};

enum image_kind {
	IMAGE_ELF = 0, /* a file; also the vDSO */
	IMAGE_MEMORY = 1, /* bare bytes: kernel or module text, raw code */
	IMAGE_ANONYMOUS = 2, /* executable memory without a file; it does not hide code records beneath it */
	IMAGE_PROBES = 3, /* the [uprobes] page */
	IMAGE_KINDS
};

/* Describes what mappings name by `id`. Its time means nothing: the last record for an id wins. */
struct image_record {
	uint64_t id;
	uint32_t kind; /* enum image_kind */
	struct content_id content; /* none if it was not captured */
	struct content_id symbols; /* text in the form of /proc/kallsyms, or none */
	struct bytes build_id;
	const char *path; /* as the process saw it, or "[kernel]", "[vdso]", "[ext4]" */
	const char *missing; /* why there is no content, or "" */
};

/* Executable memory. From now on it replaces whatever it overlaps. */
struct map_record {
	int32_t pid;
	uint64_t start, size_bytes;
	uint64_t offset; /* in the image */
	uint64_t image;
};

/* Code given in line, which replaces what it overlaps: JIT output, a BPF program or a patch. */
struct code_record {
	int32_t pid;
	uint64_t start;
	const char *name; /* "" for a patch, which keeps the names of the code beneath it */
	struct bytes bytes;
};

/* Stands for the code records that make up a content, with this record's pid and time. */
struct code_set_record {
	int32_t pid;
	struct content_id content;
};

/* What the wall clock read. A pair of them brackets each step of that clock. */
struct clock_record {
	uint64_t wall_ns;
};

/* A fatal signal, on the thread that took it. */
struct signal_record {
	int32_t pid, tid;
	int32_t number, code;
	uint64_t address;
};

struct trigger_record {
	int32_t pid, tid; /* TID_UNKNOWN if no thread caused it */
	const char *text;
};

struct record {
	enum record_kind kind;
	uint64_t tsc;
	union {
		struct switch_record switched;
		struct running_record running;
		struct wake_record wake;
		struct loss_record loss;
		struct task_record task;
		struct fork_record fork;
		struct exec_record exec;
		struct exit_record exit;
		struct image_record image;
		struct map_record map;
		struct code_record code;
		struct code_set_record code_set;
		struct clock_record clock;
		struct signal_record signal;
		struct trigger_record trigger;
	};
};

/* A record never spans chunks, so writers split larger code. */
#define RECORD_MAX_CODE_BYTES (4U << 20)

/* Appends the stored form. A NULL string is stored as "". */
void record_encode(const struct record *record, GByteArray *out);

/* Decodes a chunk's bytes onto an array of struct record. Kinds from a later release are skipped. */
[[nodiscard]] struct error *records_decode(struct bytes bytes, GArray *out);
