#include "bundle/gap.h"

const char *gap_cause_name(enum gap_cause cause)
{
	static const char *const names[GAP_CAUSES] = {
		[GAP_NONE] = "none",
		[GAP_OVERFLOW] = "overflow",
		[GAP_LOST] = "lost",
		[GAP_OVERWRITTEN] = "overwritten",
		[GAP_NOT_TRACED] = "not traced",
		[GAP_MISSING_CODE] = "missing code",
		[GAP_MISMATCH] = "mismatch",
		[GAP_DAMAGED] = "damaged",
		[GAP_OWNER_UNKNOWN] = "owner unknown",
		[GAP_RECORDER] = "recorder",
		[GAP_SHED] = "shed",
		[GAP_OFFLINE] = "offline",
		[GAP_GUEST] = "guest",
		[GAP_PROBE] = "probe",
		[GAP_CUT] = "cut",
	};

	return names[cause];
}
