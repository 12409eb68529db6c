#include "decoder/formats/import/json_field.h"

#include "decoder/formats/import/integer.h"

#define JSON_MAX_BYTES (16U << 20)

static size_t string_length(const char *text)
{
	size_t length = 1;

	while (text[length] && text[length] != '"')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length + (text[length] == '"');
}

static GString *quote_numbers(const char *text)
{
	GString *quoted = g_string_new("");

	for (size_t length; *text; text += length) {
		bool is_number = g_ascii_isdigit(*text) || *text == '-';

		length = is_number	? strspn(text, "0123456789abcdefABCDEFxX+-.")
			 : *text == '"' ? string_length(text)
					: 1;
		g_string_append(quoted, is_number ? "\"" : "");
		g_string_append_len(quoted, text, (gssize)length);
		g_string_append(quoted, is_number ? "\"" : "");
	}
	return quoted;
}

static struct error *syntax_error(const char *text, const char *place)
{
	unsigned int line = 1;

	for (const char *c = text; c < place; c++)
		line += *c == '\n';
	if (!*place)
		return error_new("line %u: the JSON ends early, or has a comma before its last bracket",
				 line);
	return error_remedy(
		error_new("line %u: not valid JSON, near `%.*s`", line, (int)MIN(strcspn(place, "\r\n"), 24),
			  place),
		"look for a missing or extra comma, a comment, a lone backslash, or nesting deeper than %d",
		CJSON_NESTING_LIMIT);
}

struct error *json_parse_exact(struct bytes bytes, cJSON **out)
{
	if (bytes.size > JSON_MAX_BYTES)
		return error_new("it is above the limit of %u MiB for a description", JSON_MAX_BYTES >> 20);
	if (bytes.size == 0)
		return error_new("it is empty");
	if (!g_utf8_validate_len((const char *)bytes.data, bytes.size, NULL))
		return error_remedy(error_new("it is not UTF-8 text"), "save it with the encoding UTF-8");

	g_autofree char *text = g_strndup((const char *)bytes.data, bytes.size);
	g_autoptr(GString) quoted = quote_numbers(text);
	const char *end = quoted->str;

	*out = cJSON_ParseWithOpts(quoted->str, &end, true);
	return *out ? NULL : syntax_error(quoted->str, end);
}

struct json_field json_member(const struct json_field *object, const char *key)
{
	struct json_field field = { .parent = object, .key = key };
	const cJSON *member;

	cJSON_ArrayForEach (member, object->item) {
		if (!member->string || g_ascii_strcasecmp(member->string, key) != 0 || cJSON_IsNull(member))
			continue;
		field.repeated = field.item;
		field.item = member;
	}
	return field;
}

static struct error *blame(const struct json_field *field, struct error *err)
{
	g_autoptr(GString) path = g_string_new("");

	for (; err && field->parent; field = field->parent) {
		g_autofree char *step =
			field->key ? g_strconcat(field->parent->parent ? "." : "", field->key, NULL)
				   : g_strdup_printf("[%zu]", field->index);

		g_string_prepend(path, step);
	}
	return error_context(err, "%s", path->str);
}

struct error *json_blame(const struct json_field *object, const char *key, struct error *err)
{
	return blame(&(struct json_field){ .parent = object, .key = key }, err);
}

static struct error *expect(const struct json_field *field, cJSON_bool (*is)(const cJSON *), const char *what)
{
	if (!field->item)
		return blame(field, error_new("it is missing"));
	if (field->repeated)
		return blame(field, error_new("it is given twice"));
	return is(field->item) ? NULL : blame(field, error_new("it must be %s", what));
}

static struct error *find_scalar(const struct json_field *object, const char *key, const char *what,
				 const char **out)
{
	struct json_field field = json_member(object, key);

	*out = cJSON_GetStringValue(field.item) ?: "";
	return expect(object, cJSON_IsObject, "an object") ?: expect(&field, cJSON_IsString, what);
}

struct error *json_each(const struct json_field *object, const char *key, json_visitor *take, void *context)
{
	struct json_field array = json_member(object, key), element = { .parent = &array };
	struct error *err = array.item ? expect(&array, cJSON_IsArray, "an array") : NULL;

	for (element.item = array.item ? array.item->child : NULL; !err && element.item;
	     element.item = element.item->next, element.index++)
		err = expect(&element, cJSON_IsObject, "an object") ?: take(context, &element);
	return err;
}

struct error *json_text(const struct json_field *object, const char *key, const char **out)
{
	return find_scalar(object, key, "a string", out);
}

struct error *json_integer(const struct json_field *object, const char *key, uint64_t max, uint64_t *out)
{
	const char *text;

	return find_scalar(object, key, "an integer", &text)
		       ?: json_blame(object, key, integer_parse(text, max, out));
}
