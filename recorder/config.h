/* The syntax of a configuration file: lines of "name = value" or a bare "name", with # comments. */
#pragma once

#include "bundle/reader.h"

/* Calls `apply` for each setting, with a NULL value for a bare name. An error names its line. */
[[nodiscard]] struct error *
config_parse(struct bytes text, struct error *(*apply)(void *context, const char *name, const char *value),
	     void *context);
