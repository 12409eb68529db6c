#include "bundle/spelling.h"

#include <glib.h>
#include <stdbool.h>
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
