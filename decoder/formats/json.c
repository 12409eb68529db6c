#include "decoder/formats/json.h"

void json_open(Output *out, const char *key, char bracket)
{
	json_key(out, key);
	output_bytes(out, &bracket, 1);
	out->needs_comma = false;
}

void json_close(Output *out, char bracket)
{
	output_bytes(out, &bracket, 1);
	out->needs_comma = true;
}

void json_row_begin(Output *out)
{
	output_text(out, "{");
	out->needs_comma = false;
}

void json_row_end(Output *out)
{
	output_text(out, "}\n");
	out->needs_comma = false;
}

/* "</script" and "<!--" would end or bend a script that the JSON is embedded in. */
static bool is_json_safe(const char *at)
{
	return *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\' &&
	       !(*at == '<' && (at[1] == '/' || at[1] == '!'));
}

static const char *put_escaped(Output *out, const char *at)
{
	gunichar c = g_utf8_get_char_validated(at, -1);

	if (!g_unichar_validate(c)) {
		output_printf(out, "\\\\x%02x", (unsigned char)*at);
		return at + 1;
	}
	if (c == '"' || c == '\\')
		output_printf(out, "\\%c", c);
	else if (c > UINT16_MAX)
		output_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
	else
		output_printf(out, "\\u%04x", c);
	return g_utf8_next_char(at);
}

void json_string(Output *out, const char *key, const char *value)
{
	json_key(out, key);
	if (!value) {
		output_text(out, "null");
		return;
	}
	output_text(out, "\"");
	while (*value) {
		const char *end = value;

		while (is_json_safe(end))
			end++;
		output_bytes(out, value, end - value);
		value = *end ? put_escaped(out, end) : end;
	}
	output_text(out, "\"");
}

void json_address(Output *out, const char *key, uint64_t value)
{
	json_key(out, key);
	output_text(out, "\"");
	output_hex(out, value);
	output_text(out, "\"");
}

void json_tsc(Output *out, const char *key, uint64_t value)
{
	json_key(out, key);
	output_text(out, "\"");
	output_number(out, value, 0);
	output_text(out, "\"");
}
