#include "decoder/cli/suggestion.h"

#define PLAIN_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+.,:/@"

static void write_word(Output *out, const char *word)
{
	g_autofree char *quoted = !*word || word[strspn(word, PLAIN_CHARACTERS)] ? g_shell_quote(word) : NULL;

	output_text(out, " ");
	output_name(out, quoted ?: word, 0);
}

void suggest(struct invocation *invocation, const char *command, ...)
{
	va_list words;

	output_printf(invocation->out, "Next: flightpt %s", command);
	write_word(invocation->out, invocation->bundle_path);
	va_start(words, command);
	for (const char *word; (word = va_arg(words, const char *));)
		write_word(invocation->out, word);
	va_end(words);
	output_text(invocation->out, "\n");
}
