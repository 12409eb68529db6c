#include "decoder/analysis/durations.h"

#include "bundle/search.h"

/* Only short calls can be so many that a hash table would show. */
#define SHORT_NS 16384

struct rank {
	uint64_t ns;
	uint64_t count; /* of those that are no longer */
};

struct Durations {
	uint64_t short_counts[SHORT_NS];
	GHashTable *long_counts;
	GArray *ranks; /* made at the first question */
};

Durations *durations_new(void)
{
	Durations *durations = g_new0(Durations, 1);

	durations->long_counts = g_hash_table_new(NULL, NULL);
	return durations;
}

void durations_free(Durations *durations)
{
	if (!durations)
		return;
	g_hash_table_unref(durations->long_counts);
	g_clear_pointer(&durations->ranks, g_array_unref);
	g_free(durations);
}

void durations_add(Durations *durations, uint64_t ns)
{
	if (ns < SHORT_NS) {
		durations->short_counts[ns]++;
		return;
	}

	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(durations->long_counts, GSIZE_TO_POINTER(ns)));

	g_hash_table_insert(durations->long_counts, GSIZE_TO_POINTER(ns), GSIZE_TO_POINTER(count + 1));
}

static void add_rank(void *ns, void *count, void *ranks)
{
	g_array_append_vals(ranks, &(struct rank){ GPOINTER_TO_SIZE(ns), GPOINTER_TO_SIZE(count) }, 1);
}

static int rank_compare(const void *a, const void *b)
{
	return COMPARE(((const struct rank *)a)->ns, ((const struct rank *)b)->ns);
}

/* Never empty: the first is that of 0 ns. */
static const struct rank *ranks_of(Durations *durations)
{
	if (durations->ranks)
		return (const struct rank *)durations->ranks->data;

	GArray *ranks = durations->ranks = g_array_new(FALSE, FALSE, sizeof(struct rank));

	for (uint64_t ns = 0; ns < SHORT_NS; ns++)
		if (ns == 0 || durations->short_counts[ns])
			g_array_append_vals(ranks, &(struct rank){ ns, durations->short_counts[ns] }, 1);
	g_hash_table_foreach(durations->long_counts, add_rank, ranks);
	g_array_sort(ranks, rank_compare);
	for (size_t i = 1; i < ranks->len; i++)
		g_array_index(ranks, struct rank, i).count += g_array_index(ranks, struct rank, i - 1).count;
	return (const struct rank *)ranks->data;
}

uint64_t durations_quantile(Durations *durations, unsigned int per_mille)
{
	const struct rank *ranks = ranks_of(durations);
	size_t last = durations->ranks->len - 1;
	uint64_t wanted = MAX((ranks[last].count * per_mille + 999) / 1000, 1);

	return ranks[FIRST_WHERE(i, last, ranks[i].count >= wanted)].ns;
}

uint64_t durations_count_below(Durations *durations, uint64_t ns)
{
	const struct rank *ranks = ranks_of(durations);
	size_t end = FIRST_WHERE(i, durations->ranks->len, ranks[i].ns >= ns);

	return end ? ranks[end - 1].count : 0;
}
