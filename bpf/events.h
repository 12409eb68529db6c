/* What the BPF programs hand to the recorder. The kernel adds the time to each. */
#pragma once

#include <linux/types.h>

#define COMM_BYTES 16
#define MODULE_NAME_BYTES 56
#define MAX_TRIGGERS 32
/* A value in a per-CPU map holds at most 32 KiB. */
#define MAX_INIT_CODE_BYTES (28 << 10)

/* The two perf buffers of each CPU. */
enum outlet {
	OUTLET_SCHEDULE, /* struct schedule_event: many, read in bulk */
	OUTLET_NOTICES, /* struct notice: few, read at once */
};

enum schedule_event_kind {
	SCHEDULE_PREEMPTED, /* these four are switches, by why the current thread leaves */
	SCHEDULE_SLEEPS,
	SCHEDULE_BLOCKS,
	SCHEDULE_DIES,
	SCHEDULE_WAKE,
	SCHEDULE_WAKE_IN_INTERRUPT,
	SCHEDULE_ROLL_CALL,
};

struct schedule_event {
	__u32 kind;
	__s32 pid, tid; /* the current thread */
	__s32 other_pid, other_tid; /* the next one, or the one woken */
};

enum notice_kind {
	NOTICE_ROLL_CALL,
	NOTICE_INNER_IDS,
	NOTICE_SIGNAL,
	NOTICE_TRIGGER,
	NOTICE_MODULE,
	NOTICE_INIT_CODE,
};

struct notice {
	__u32 kind;
	__s32 pid, tid;
	char comm[COMM_BYTES];
	char process_comm[COMM_BYTES];
	union {
		struct {
			__s32 pid, tid;
		} inner;
		struct {
			__s32 number, code;
			__u64 address;
		} signal;
		struct {
			__u32 index;
			__u64 duration_ns;
		} trigger;
		char module[MODULE_NAME_BYTES];
		struct {
			__u64 start;
			__u32 size_bytes;
		} code;
	};
};

/* A NOTICE_INIT_CODE, which ends after `notice.code.size_bytes` of code. */
struct code_notice {
	struct notice notice;
	__u8 bytes[MAX_INIT_CODE_BYTES];
};

/* The signals whose default action is to dump core: QUIT, ILL, TRAP, ABRT, BUS, FPE, SEGV, XCPU, XFSZ, SYS.
 */
static inline int signal_is_crash(int number)
{
	return (number >= 3 && number <= 8) || number == 11 || number == 24 || number == 25 || number == 31;
}
