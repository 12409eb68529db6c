/* Why a stretch of a CPU's time has no instructions. The values are stored in chunk headers. */
#pragma once

enum gap_cause {
	GAP_NONE = 0,
	GAP_OVERFLOW = 1, /* the CPU's internal buffer overflowed */
	GAP_LOST = 2, /* the AUX buffer was full, or the recorder could not keep the bytes */
	GAP_OVERWRITTEN = 3, /* the ring had wrapped */
	GAP_NOT_TRACED = 4, /* tracing was off: not started, paused, filtered, or the CPU left out */
	GAP_MISSING_CODE = 5,
	GAP_MISMATCH = 6, /* the trace does not fit the code */
	GAP_DAMAGED = 7,
	GAP_OWNER_UNKNOWN = 8,
	GAP_RECORDER = 9, /* the recorder dropped the trace of its own work */
	GAP_SHED = 10, /* dropped to keep the recorder's CPU budget */
	GAP_OFFLINE = 11,
	GAP_GUEST = 12, /* a virtual machine's code */
	GAP_PROBE = 13, /* a uprobe ran one instruction out of line; the thread's stack is intact */
	GAP_CUT = 14, /* left out by `flightpt cut` */
	GAP_CAUSES
};

/* "missing code", "overflow", ... */
const char *gap_cause_name(enum gap_cause cause);
