#include "bundle/spelling.h"

#include <glib.h>
#include <string.h>

#define MAX_LENGTH 200

struct spelling spelling_of(const char *typed)
{
	return (struct spelling){ typed, NULL, MAX(2, strlen(typed) / 3) };
}

static bool alike(char a, char b)
{
	return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, replacements and swaps of neighbours count one each. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][MAX_LENGTH + 1];

	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				row[j] = i + j;
				continue;
			}
			row[j] =
				MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void spelling_consider(struct spelling *spelling, const char *candidate)
{
	size_t typed_length = strnlen(spelling->typed, MAX_LENGTH + 1),
	       length = strnlen(candidate, MAX_LENGTH + 1);

	if (MAX(length, typed_length) > MAX_LENGTH ||
	    MAX(length, typed_length) - MIN(length, typed_length) > spelling->distance)
		return;

	size_t distance = edit_distance(spelling->typed, typed_length, candidate, length);

	/* Ties go by the alphabet, so that the order of the candidates is of no account. */
	if (distance < spelling->distance ||
	    (distance == spelling->distance &&
	     (!spelling->nearest || strcmp(candidate, spelling->nearest) < 0)))
		*spelling = (struct spelling){ spelling->typed, candidate, distance };
}

/* Any start of a name will do, as it does for argp. `*out` stays NULL for argp's own options. */
static struct error *long_option_find(const struct argp_option *options, const char *word,
				      const struct argp_option **out)
{
	g_autofree char *name = g_strndup(word, strcspn(word, "="));
	struct spelling spelling = spelling_of(name);

	for (const struct argp_option *option = options; option->key; option++) {
		if (!option->name)
			continue;
		if (g_str_has_prefix(option->name, name) && (!*out || strcmp(option->name, name) == 0))
			*out = option;
		spelling_consider(&spelling, option->name);
	}
	if (*out || g_str_has_prefix("help", name) || g_str_has_prefix("usage", name))
		return NULL;
	spelling_consider(&spelling, "help");

	struct error *err = error_new("there is no option --%s", name);

	return spelling.nearest ? error_remedy(err, "did you mean --%s?", spelling.nearest)
				: error_remedy(err, "--help lists the options");
}

static const struct argp_option *short_option_find(const struct argp_option *options, const char *word)
{
	while (options->key && options->key != *word)
		options++;
	return options->key && !word[1] ? options : NULL;
}

struct error *spelling_check_options(const struct argp_option *options, char *const *words, bool in_order)
{
	struct error *err = NULL;

	for (; !err && *words && strcmp(*words, "--") != 0 && (**words == '-' || !in_order); words++) {
		const struct argp_option *option = NULL;

		if (g_str_has_prefix(*words, "--"))
			err = long_option_find(options, *words + 2, &option);
		else if (**words == '-')
			option = short_option_find(options, *words + 1);
		if (option && option->arg && !strchr(*words, '=') && words[1])
			words++;
	}
	return err;
}
