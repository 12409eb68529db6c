/* What a running recorder says about itself. */
#pragma once

#include "recorder/recording.h"

static inline double status_number(const cJSON *object, const char *key)
{
	return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

/* The object that `status --json` prints. docs/recorder.md lists its keys. */
cJSON *status_report(Recording *recording, const Options *options, const char *ring_path);
