/* What a running recorder tells its operator, on stderr. Any thread. */
#pragma once

#include "bundle/error.h"

#define PROGRAM "flightpt-rec"

/* For a failure that the recorder lives through. Frees `err`, which may be NULL. */
static inline void log_error(struct error *err)
{
	if (err)
		error_report(err, PROGRAM);
}

#define log_line(...) log_error(error_new(__VA_ARGS__))
