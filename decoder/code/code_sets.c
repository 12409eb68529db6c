#include "decoder/code/code_sets.h"

/* Each span of a ring names a set again. */
#define MAX_REPEATS 32
/* What the shortest code record takes in the state stream. */
#define RECORD_BYTES 33

struct expansion {
	Images *images;
	GHashTable *sets; /* arrays of struct record, by Content */
	GArray *out;
	uint64_t limit_bytes, distinct_bytes, repeated_bytes;
};

static const GArray *set_read(struct expansion *expansion, Content *content)
{
	GArray *set = g_hash_table_lookup(expansion->sets, content);

	if (set)
		return set;
	expansion->distinct_bytes += content_size(content);
	if (expansion->distinct_bytes > expansion->limit_bytes)
		return NULL;
	set = g_array_new(FALSE, FALSE, sizeof(struct record));
	error_free(records_decode(content_read(content, 0, content_size(content)), set));
	g_hash_table_insert(expansion->sets, content, set);
	return set;
}

/* False past a limit. */
static bool set_expand(struct expansion *expansion, const struct record *name)
{
	Content *content = images_content(expansion->images, name->code_set.content);

	if (!content)
		return true;

	const GArray *set = set_read(expansion, content);

	expansion->repeated_bytes += content_size(content);
	if (!set || expansion->repeated_bytes / MAX_REPEATS > expansion->limit_bytes ||
	    expansion->out->len + set->len > expansion->limit_bytes / RECORD_BYTES)
		return false;
	for (size_t i = 0; i < set->len; i++) {
		struct record record = g_array_index(set, struct record, i);

		if (record.kind != RECORD_CODE)
			continue;
		record.tsc = name->tsc;
		record.code.pid = name->code_set.pid;
		g_array_append_val(expansion->out, record);
	}
	return true;
}

static bool has_sets(const GArray *records)
{
	for (size_t i = 0; i < records->len; i++)
		if (g_array_index(records, struct record, i).kind == RECORD_CODE_SET)
			return true;
	return false;
}

struct error *code_sets_expand(Images *images, GArray **records, uint64_t limit_bytes)
{
	if (!has_sets(*records))
		return NULL;

	g_autoptr(GHashTable) sets = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) out = g_array_new(FALSE, FALSE, sizeof(struct record));
	struct expansion expansion = { images, sets, out, .limit_bytes = limit_bytes };

	for (size_t i = 0; i < (*records)->len; i++) {
		const struct record *record = &g_array_index(*records, struct record, i);

		if (record->kind != RECORD_CODE_SET)
			g_array_append_vals(out, record, 1);
		else if (!set_expand(&expansion, record))
			return error_new("its generated code is above the limit of %zu bytes", limit_bytes);
	}
	g_array_unref(*records);
	*records = g_steal_pointer(&out);
	return NULL;
}
