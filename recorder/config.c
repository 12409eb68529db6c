#include "recorder/config.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* What a space often is in text copied from a web page. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"

/* Takes off quotes, or else a comment, in place. NULL if a quote is not closed. */
static char *value_unwrap(char *value)
{
	if (*value == '"' || *value == '\'') {
		char *end = strchr(value + 1, *value);

		if (!end || !strchr("#", end[1 + strspn(end + 1, BLANKS)]))
			return NULL;
		*end = '\0';
		return value + 1;
	}

	char *end = value;

	while (*end && !(*end == '#' && (end == value || g_ascii_isspace(end[-1]))))
		end++;
	*end = '\0';
	return g_strchomp(value);
}

static struct error *line_parse(char *line, struct error *(*apply)(void *, const char *, const char *),
				void *context)
{
	if (!*line || *line == '#' || *line == ';')
		return NULL;
	line += strspn(line, "-");

	size_t name_length = strcspn(line, "=" BLANKS);
	g_autofree char *name = g_strdelimit(g_ascii_strdown(line, (gssize)name_length), "_", '-');
	char *rest = g_strchug(line + name_length);

	if (!*rest || *rest == '#')
		return apply(context, name, NULL);

	const char *value = value_unwrap(g_strchug(rest + (*rest == '=')));

	return value ? apply(context, name, value)
		     : error_new("the value of %s must end at its closing quote", name);
}

struct error *config_parse(struct bytes text, struct error *(*apply)(void *, const char *, const char *),
			   void *context)
{
	if (!text.size)
		return NULL;
	if (memchr(text.data, '\0', text.size))
		return error_remedy(error_new("it is not plain text; it may be UTF-16"), "save it as UTF-8");

	g_autofree char *copy = g_strndup((const char *)text.data, text.size);
	g_auto(GStrv) pieces = g_strsplit(copy, NO_BREAK_SPACE, 0);
	g_autofree char *spaced = g_strjoinv(" ", pieces);
	const char *line_end = strchr(spaced, '\n') ? "\n" : "\r";
	g_auto(GStrv) lines =
		g_strsplit(spaced + (g_str_has_prefix(spaced, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0),
			   line_end, 0);
	struct error *err = NULL;

	for (size_t i = 0; !err && lines[i]; i++)
		err = error_context(line_parse(g_strstrip(lines[i]), apply, context), "line %zu", i + 1);
	return err;
}
