/* Reads JSON that people edit by hand: integers are exact in all 64 bits, and each refusal names its field.
 */
#pragma once

#include "bundle/manifest.h"

/* In the result numbers are strings, since cJSON would round them to doubles. */
[[nodiscard]] struct error *json_parse_exact(struct bytes bytes, cJSON **out);

/* A place in a document, which may hold nothing. It borrows its parent. */
struct json_field {
	const cJSON *item; /* NULL if it is absent or null */
	const struct json_field *parent;
	const char *key; /* or NULL, for an element */
	size_t index;
	bool repeated;
};

/* Keys match in any letter case. */
struct json_field json_member(const struct json_field *object, const char *key);

/* Calls `take` on each object in an array, until one fails. An absent array is empty. */
typedef struct error *json_visitor(void *context, const struct json_field *element);
[[nodiscard]] struct error *json_each(const struct json_field *object, const char *key, json_visitor *take,
				      void *context);

/* These fail if the member is absent. */
[[nodiscard]] struct error *json_text(const struct json_field *object, const char *key, const char **out);
[[nodiscard]] struct error *json_integer(const struct json_field *object, const char *key, uint64_t max,
					 uint64_t *out);

/* Puts the member's path, such as "processes[0].pid", before the message. NULL stays NULL. */
[[nodiscard]] struct error *json_blame(const struct json_field *object, const char *key, struct error *err);
