/* What differs between CPU models, including those that came after the installed libipt. */
#pragma once

#include <intel-pt.h>

#include "bundle/manifest.h"

struct cpu_habits {
	struct pt_errata errata;
	/* Atom cores may hold a TIP back until the TNT is full, so a TIP is no safe place to resume. */
	bool defers_tips;
};

struct cpu_habits cpu_habits_of(const Manifest *manifest);
