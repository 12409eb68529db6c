#include "bundle/manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

#define FORMAT_NAME "flightpt"
#define BLANK_CHECKSUM "0000000000000000"
#define CHECKSUM_DIGITS (sizeof(BLANK_CHECKSUM) - 1)

enum property_type {
	AS_STRING,
	AS_BOOL,
	AS_OPTIONAL_BOOL,
	AS_NUMBER,
	AS_DECIMAL,
	AS_HEX
};

/* One JSON value and where it lives in its struct. JSON numbers are doubles, so 64 bits travel as text. */
struct property {
	const char *group; /* the enclosing object, or NULL */
	const char *name;
	enum property_type type;
	size_t offset;
};

#define IN_MANIFEST(field) offsetof(struct manifest, field)
static const struct property manifest_properties[] = {
	{ NULL, "triple", AS_STRING, IN_MANIFEST(triple) },
	{ NULL, "source", AS_STRING, IN_MANIFEST(source) },
	{ NULL, "host", AS_STRING, IN_MANIFEST(host) },
	{ NULL, "kernel", AS_STRING, IN_MANIFEST(kernel) },
	{ "trigger", "text", AS_STRING, IN_MANIFEST(trigger) },
	{ "trigger", "tsc", AS_DECIMAL, IN_MANIFEST(trigger_tsc) },
	{ "window", "timed", AS_BOOL, IN_MANIFEST(timed) },
	{ "window", "origin_tsc", AS_DECIMAL, IN_MANIFEST(origin_tsc) },
	{ "window", "start_tsc", AS_DECIMAL, IN_MANIFEST(start_tsc) },
	{ "window", "end_tsc", AS_DECIMAL, IN_MANIFEST(end_tsc) },
	{ "tsc", "time_mult", AS_NUMBER, IN_MANIFEST(tsc.time_mult) },
	{ "tsc", "time_shift", AS_NUMBER, IN_MANIFEST(tsc.time_shift) },
	{ "tsc", "time_zero", AS_DECIMAL, IN_MANIFEST(tsc.time_zero) },
	{ "tsc", "ctc_numerator", AS_NUMBER, IN_MANIFEST(tsc.ctc_numerator) },
	{ "tsc", "ctc_denominator", AS_NUMBER, IN_MANIFEST(tsc.ctc_denominator) },
	{ "tsc", "nominal_ratio", AS_NUMBER, IN_MANIFEST(tsc.nominal_ratio) },
	{ "cpu", "vendor", AS_STRING, IN_MANIFEST(cpu_vendor) },
	{ "cpu", "family", AS_NUMBER, IN_MANIFEST(cpu_family) },
	{ "cpu", "model", AS_NUMBER, IN_MANIFEST(cpu_model) },
	{ "cpu", "stepping", AS_NUMBER, IN_MANIFEST(cpu_stepping) },
	{ "pt", "config", AS_HEX, IN_MANIFEST(pt_config) },
	{ "pt", "user", AS_BOOL, IN_MANIFEST(traces_user) },
	{ "pt", "kernel", AS_BOOL, IN_MANIFEST(traces_kernel) },
	{ "pt", "filtered", AS_BOOL, IN_MANIFEST(filtered) },
	{ "pt", "stops_before_switches", AS_OPTIONAL_BOOL, IN_MANIFEST(stops_before_switches) },
	{ "pt", "per_thread", AS_BOOL, IN_MANIFEST(per_thread) },
	{ "pt", "stack_switch_ip", AS_HEX, IN_MANIFEST(stack_switch_ip) },
	{},
};

#define IN_MEMBER(field) offsetof(struct member, field)
static const struct property member_properties[] = {
	{ NULL, "lane", AS_NUMBER, IN_MEMBER(lane) },
	{ NULL, "first_sequence", AS_DECIMAL, IN_MEMBER(first_sequence) },
	{ NULL, "chunks", AS_DECIMAL, IN_MEMBER(chunks) },
	{ NULL, "size_bytes", AS_DECIMAL, IN_MEMBER(size_bytes) },
	{ NULL, "raw_bytes", AS_DECIMAL, IN_MEMBER(raw_bytes) },
	{ NULL, "first_tsc", AS_DECIMAL, IN_MEMBER(first_tsc) },
	{ NULL, "last_tsc", AS_DECIMAL, IN_MEMBER(last_tsc) },
	{ NULL, "checksum", AS_HEX, IN_MEMBER(checksum) },
	{},
};

static const char *const stream_names[STREAM_KINDS] = {
	[STREAM_STATE] = "state",
	[STREAM_SCHEDULE] = "schedule",
	[STREAM_CONTENT] = "code",
	[STREAM_PT] = "pt",
};

Manifest *manifest_new(void)
{
	Manifest *manifest = g_new0(Manifest, 1);

	manifest->tsc.time_mult = 1;
	manifest->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	return manifest;
}

static char **string_at(Manifest *manifest, const struct property *property)
{
	return property->type == AS_STRING ? G_STRUCT_MEMBER_P(manifest, property->offset) : NULL;
}

Manifest *manifest_copy(const Manifest *manifest)
{
	Manifest *copy = g_memdup2(manifest, sizeof(*manifest));

	for (const struct property *p = manifest_properties; p->name; p++)
		if (string_at(copy, p))
			*string_at(copy, p) = g_strdup(*string_at(copy, p));
	copy->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	return copy;
}

void manifest_free(Manifest *manifest)
{
	if (!manifest)
		return;
	for (const struct property *p = manifest_properties; p->name; p++)
		if (string_at(manifest, p))
			g_free(*string_at(manifest, p));
	g_array_unref(manifest->members);
	g_free(manifest);
}

void manifest_set(char **field, const char *text)
{
	g_free(*field);
	*field = g_strdup(text);
}

char *member_name(const struct member *member)
{
	char id[CONTENT_NAME_BYTES];

	if (member->kind != STREAM_CONTENT)
		return g_strdup_printf("%s/%u/%010" PRIu64 ".zst", stream_names[member->kind], member->lane,
				       member->first_sequence);
	content_id_format(member->content, id);
	return g_strdup_printf("%s/%s.zst", stream_names[member->kind], id);
}

static cJSON *value_format(enum property_type type, const void *value)
{
	char digits[24];

	if (type == AS_STRING) {
		g_autofree char *text = g_utf8_make_valid(*(char *const *)value ?: "", -1);

		return cJSON_CreateString(text);
	}
	if (type == AS_BOOL || type == AS_OPTIONAL_BOOL)
		return cJSON_CreateBool(*(const bool *)value);
	if (type == AS_NUMBER)
		return cJSON_CreateNumber(*(const uint32_t *)value);
	g_snprintf(digits, sizeof(digits), type == AS_HEX ? "0x%" PRIx64 : "%" PRIu64,
		   *(const uint64_t *)value);
	return cJSON_CreateString(digits);
}

static void properties_format(const struct property *properties, const void *from, cJSON *object)
{
	for (const struct property *p = properties; p->name; p++) {
		cJSON *group = !p->group ? object : cJSON_GetObjectItem(object, p->group) ?: cJSON_AddObjectToObject(object, p->group);

		cJSON_AddItemToObject(group, p->name, value_format(p->type, (const char *)from + p->offset));
	}
}

cJSON *manifest_describe(const Manifest *manifest)
{
	cJSON *object = cJSON_CreateObject();

	properties_format(manifest_properties, manifest, object);
	return object;
}

static cJSON *member_format(const struct member *member)
{
	cJSON *object = cJSON_CreateObject();
	char id[CONTENT_NAME_BYTES];

	cJSON_AddStringToObject(object, "stream", stream_names[member->kind]);
	content_id_format(member->content, id);
	if (member->kind == STREAM_CONTENT)
		cJSON_AddStringToObject(object, "content", id);
	properties_format(member_properties, member, object);
	return object;
}

/* The checksum is that of the text with zeros in its own place, which is the first to hold its digits. */
static void checksum_compute(char *text, char *place, char out[CHECKSUM_DIGITS + 1])
{
	memset(place, '0', CHECKSUM_DIGITS);
	g_snprintf(out, CHECKSUM_DIGITS + 1, "%016" PRIx64, (uint64_t)XXH3_64bits(text, strlen(text)));
}

char *manifest_format(const Manifest *manifest)
{
	g_autoptr(cJSON) object = cJSON_CreateObject();
	char checksum[CHECKSUM_DIGITS + 1];

	cJSON_AddStringToObject(object, "format", FORMAT_NAME);
	cJSON_AddNumberToObject(object, "version", FORMAT_VERSION);
	cJSON_AddStringToObject(object, "checksum", BLANK_CHECKSUM);
	properties_format(manifest_properties, manifest, object);

	cJSON *members = cJSON_AddArrayToObject(object, "members");

	for (size_t i = 0; i < manifest->members->len; i++)
		cJSON_AddItemToArray(members,
				     member_format(&g_array_index(manifest->members, struct member, i)));

	char *text = cJSON_Print(object); /* from malloc(), as GLib's memory is */
	char *place = strstr(text, BLANK_CHECKSUM);

	checksum_compute(text, place, checksum);
	memcpy(place, checksum, CHECKSUM_DIGITS);
	return text;
}

static bool value_parse(enum property_type type, const cJSON *item, void *value)
{
	const char *text = cJSON_GetStringValue(item);
	double number = cJSON_GetNumberValue(item);

	switch (type) {
	case AS_STRING:
		*(char **)value = g_strdup(text);
		return text;
	case AS_BOOL:
	case AS_OPTIONAL_BOOL:
		*(bool *)value = cJSON_IsTrue(item);
		return cJSON_IsBool(item) || (!item && type == AS_OPTIONAL_BOOL);
	case AS_NUMBER:
		*(uint32_t *)value = number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
		return *(uint32_t *)value == number;
	case AS_DECIMAL:
		return text && g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, value, NULL);
	case AS_HEX:
		return text && g_str_has_prefix(text, "0x") &&
		       g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, value, NULL);
	}
	return false;
}

static struct error *properties_parse(const struct property *properties, const cJSON *object, void *into)
{
	for (const struct property *p = properties; p->name; p++) {
		const cJSON *group = p->group ? cJSON_GetObjectItemCaseSensitive(object, p->group) : object;

		if (!value_parse(p->type, cJSON_GetObjectItemCaseSensitive(group, p->name),
				 (char *)into + p->offset))
			return error_new("\"%s\" is missing or malformed", p->name);
	}
	return NULL;
}

static const char *string_named(const cJSON *object, const char *name)
{
	return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name)) ?: "";
}

static struct error *member_parse(const cJSON *object, GArray *members)
{
	struct member member = {};

	while (member.kind < STREAM_KINDS &&
	       strcmp(stream_names[member.kind], string_named(object, "stream")) != 0)
		member.kind++;
	if (member.kind == STREAM_KINDS)
		return NULL; /* an optional stream of a later release */

	struct error *err = properties_parse(member_properties, object, &member);

	if (err)
		return err;
	if (member.kind == STREAM_CONTENT &&
	    !content_id_parse(string_named(object, "content"), &member.content))
		return error_new("\"content\" is missing or malformed");
	if (member.kind == STREAM_CONTENT && member.raw_bytes > CONTENT_MAX_BYTES)
		return error_new("its code is above the limit of %llu bytes", CONTENT_MAX_BYTES);
	if (member.raw_bytes > (unsigned __int128)member.chunks * CHUNK_MAX_BYTES)
		return error_new("its chunks are above the limit of %u bytes each", CHUNK_MAX_BYTES);
	if (member.lane >= MANIFEST_MAX_LANES)
		return error_new("CPU %u is above the limit of %d CPUs", member.lane, MANIFEST_MAX_LANES);
	if (member.first_tsc > member.last_tsc)
		return error_new("it ends before it starts");
	g_array_append_val(members, member);
	return NULL;
}

struct error *triple_check(const char *triple)
{
	if (g_regex_match_simple("^(x86_64h?|amd64|i[3-6]86)(-|$)", triple, G_REGEX_CASELESS | G_REGEX_RAW,
				 0))
		return NULL;
	return error_new("the target \"%s\" is not x86, and Intel PT traces nothing else", triple);
}

static struct error *damage_error(struct error *err)
{
	err->code = EBADMSG;
	return err;
}

/* A flipped bit can raise the version too, so a wrong checksum is damage whatever the version. */
static struct error *identity_check(const cJSON *object, char *text)
{
	double version = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, "version"));
	const char *claimed = string_named(object, "checksum");
	char *place = strlen(claimed) == CHECKSUM_DIGITS ? strstr(text, claimed) : NULL;
	char actual[CHECKSUM_DIGITS + 1];
	struct error *err = NULL;

	if (place)
		checksum_compute(text, place, actual);

	bool sound = place && strcmp(actual, claimed) == 0;

	if (version > FORMAT_VERSION)
		err = error_remedy(error_new("it has format version %g, and this release reads version %d%s",
					     version, FORMAT_VERSION, sound ? "" : "; or it is damaged"),
				   "use a newer flightpt");
	return sound ? err : damage_error(err ?: error_new("it is damaged: its checksum is wrong"));
}

static struct error *values_check(const Manifest *manifest)
{
	if (manifest->tsc.time_mult == 0 || manifest->tsc.time_shift > TSC_MAX_SHIFT)
		return error_new("time_mult %u with time_shift %u is no clock", manifest->tsc.time_mult,
				 manifest->tsc.time_shift);
	if (manifest->origin_tsc > manifest->start_tsc || manifest->start_tsc > manifest->end_tsc)
		return error_new("its window ends before it starts");
	return triple_check(manifest->triple);
}

struct error *manifest_parse(struct bytes bytes, Manifest **out)
{
	g_autofree char *text = g_strndup((const char *)bytes.data, bytes.size) ?: g_strdup("");
	g_autoptr(cJSON) object = cJSON_Parse(text);
	g_autoptr(Manifest) manifest = manifest_new();
	const cJSON *item;

	if (!object)
		return damage_error(error_new("it is damaged: not JSON, or nested more than %d deep",
					      CJSON_NESTING_LIMIT));

	struct error *err = identity_check(object, text) ?: properties_parse(manifest_properties, object, manifest) ?: values_check(manifest);

	if (err)
		return err;
	cJSON_ArrayForEach (item, cJSON_GetObjectItemCaseSensitive(object, "members")) {
		err = member_parse(item, manifest->members);
		if (err)
			return error_context(err, "member %u", manifest->members->len);
	}
	*out = g_steal_pointer(&manifest);
	return NULL;
}
