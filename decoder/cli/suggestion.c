#include "decoder/cli/suggestion.h"

#include <inttypes.h>

#include "bundle/text.h"

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./+,:@"

/* Quotes alone would let a control character through to the terminal. */
static void append_word(GString *command, const char *word)
{
	g_autofree char *printable = text_printable(word), *quoted = g_shell_quote(word);

	if (strcmp(printable, word) == 0) {
		g_string_append_printf(command, " %s",
				       !*word || word[strspn(word, PLAIN_CHARACTERS)] ? quoted : word);
		return;
	}
	g_string_append(command, " $'");
	for (const char *at = word; *at; at++)
		g_string_append_printf(command, strchr(PLAIN_CHARACTERS, *at) ? "%c" : "\\%03o",
				       (unsigned char)*at);
	g_string_append_c(command, '\'');
}

static void append_path(GString *command, const char *path)
{
	g_autofree char *word = g_strconcat(*path == '-' ? "./" : "", path, NULL);

	append_word(command, word);
}

char *suggestion_new(const struct invocation *invocation, const char *name, const char *const *words)
{
	GString *command = g_string_new("flightpt");

	append_word(command, name);
	append_path(command, invocation->bundle_path);
	for (; *words; words++)
		append_word(command, *words);
	for (size_t i = 0; invocation->debug_dirs && i < invocation->debug_dirs->len; i++) {
		append_word(command, "--debug-dir");
		append_path(command, invocation->debug_dirs->pdata[i]);
	}
	return g_string_free(command, FALSE);
}

static void append_moment(GString *command, const char *option, int64_t ns)
{
	ns = MAX(ns, 0);
	g_string_append_printf(command, " %s %" PRId64 ".%09" PRId64 "s", option, ns / 1000000000,
			       ns % 1000000000);
}

char *suggestion_between(const struct invocation *invocation, char *command, uint64_t from_tsc,
			 uint64_t to_tsc)
{
	const struct timebase *timebase = &invocation->trace->timebase;
	GString *longer = g_string_new(command);

	if (timebase->timed) {
		append_moment(longer, "--from", timebase_ns(timebase, from_tsc) - 1);
		append_moment(longer, "--to", timebase_ns(timebase, to_tsc));
	}
	g_free(command);
	return g_string_free(longer, FALSE);
}

void suggestion_print(Output *out, char *command)
{
	output_text(out, "\nNext: ");
	output_text(out, command);
	output_text(out, "\n");
	g_free(command);
}

void json_suggestion(Output *out, char *command)
{
	json_string(out, "next", command);
	g_free(command);
}
