#include "recorder/needed_code.h"

struct NeededCode {
	GHashTable *ran; /* pids */
	GArray *forks, *maps, *code_sets;
	GHashTable *images; /* struct image_record by id, without what it borrowed */
};

NeededCode *needed_code_new(void)
{
	NeededCode *needed = g_new(NeededCode, 1);

	*needed = (NeededCode){ .ran = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, NULL),
				.forks = g_array_new(FALSE, FALSE, sizeof(struct fork_record)),
				.maps = g_array_new(FALSE, FALSE, sizeof(struct map_record)),
				.code_sets = g_array_new(FALSE, FALSE, sizeof(struct code_set_record)),
				.images = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free) };
	return needed;
}

void needed_code_free(NeededCode *needed)
{
	if (!needed)
		return;
	g_hash_table_unref(needed->ran);
	g_array_unref(needed->forks);
	g_array_unref(needed->maps);
	g_array_unref(needed->code_sets);
	g_hash_table_unref(needed->images);
	g_free(needed);
}

static void note_ran(NeededCode *needed, int32_t pid)
{
	if (!g_hash_table_contains(needed->ran, &pid))
		g_hash_table_add(needed->ran, g_memdup2(&pid, sizeof(pid)));
}

static void record_note(NeededCode *needed, const struct record *record)
{
	if (record->kind == RECORD_SWITCH) {
		note_ran(needed, record->switched.next_pid);
	} else if (record->kind == RECORD_RUNNING) {
		note_ran(needed, record->running.pid);
	} else if (record->kind == RECORD_FORK) {
		g_array_append_val(needed->forks, record->fork);
	} else if (record->kind == RECORD_MAP) {
		g_array_append_val(needed->maps, record->map);
	} else if (record->kind == RECORD_CODE_SET) {
		g_array_append_val(needed->code_sets, record->code_set);
	} else if (record->kind == RECORD_IMAGE) {
		struct image_record *image = g_memdup2(&record->image, sizeof(*image));

		g_hash_table_replace(needed->images, &image->id, image);
	}
}

void needed_code_read(NeededCode *needed, int fd, const struct chunk *chunk)
{
	if (chunk->kind == STREAM_PT)
		return;

	g_autofree uint8_t *raw = g_malloc(chunk->raw_bytes + 1);
	g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));

	/* The decoder reports the damage, and has no owners for that time. */
	error_free(chunk_read(fd, chunk, raw)
			   ?: records_decode((struct bytes){ raw, chunk->raw_bytes }, records));
	for (size_t i = 0; i < records->len; i++)
		record_note(needed, &g_array_index(records, struct record, i));
}

static void content_note(GArray *ids, GHashTable *seen, struct content_id id)
{
	if (!content_id_is_none(id) && g_hash_table_add(seen, g_bytes_new(&id, sizeof(id))))
		g_array_append_val(ids, id);
}

GArray *needed_code_contents(NeededCode *needed)
{
	g_autoptr(GHashTable) seen =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(struct content_id));

	note_ran(needed, PID_KERNEL);
	/* A child runs code that only its ancestors mapped. */
	for (size_t i = needed->forks->len; i-- > 0;)
		if (g_hash_table_contains(needed->ran,
					  &g_array_index(needed->forks, struct fork_record, i).pid))
			note_ran(needed, g_array_index(needed->forks, struct fork_record, i).parent_pid);
	for (size_t i = 0; i < needed->maps->len; i++) {
		const struct map_record *map = &g_array_index(needed->maps, struct map_record, i);
		const struct image_record *image = g_hash_table_lookup(needed->images, &map->image);

		if (image && g_hash_table_contains(needed->ran, &map->pid)) {
			content_note(ids, seen, image->content);
			content_note(ids, seen, image->symbols);
		}
	}
	for (size_t i = 0; i < needed->code_sets->len; i++) {
		const struct code_set_record *set =
			&g_array_index(needed->code_sets, struct code_set_record, i);

		if (g_hash_table_contains(needed->ran, &set->pid))
			content_note(ids, seen, set->content);
	}
	return ids;
}
