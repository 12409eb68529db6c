#include "decoder/formats/draft.h"

#include <unistd.h>

#include "bundle/file.h"
#include "bundle/packer.h"
#include "decoder/formats/spool.h"

/* A stream goes to the spool this much at a time. */
#define RUN_BYTES (256U << 10)

struct spooled_stream {
	GArray *chunks;
	GByteArray *encoded; /* the last chunks, not yet in the spool */
	size_t spooled_chunks;
	GByteArray *records; /* not yet in a chunk */
	struct content_id content;
};

struct lane {
	struct spooled_stream schedule, pt;
	uint64_t schedule_tsc; /* of its last record */
	bool schedule_is_copied;
	Cutter *cutter;
};

struct Draft {
	Manifest *manifest;
	struct error *failure;
	int spool_fd;
	uint64_t spool_bytes;
	struct spooled_stream state;
	GPtrArray *lanes; /* struct lane, or NULL */
	GArray *contents; /* struct spooled_stream */
	GHashTable *content_names;
	uint64_t first_pt_tsc, latest_tsc;
};

static struct spooled_stream spooled_stream_new(void)
{
	return (struct spooled_stream){ .chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk)),
					.encoded = g_byte_array_new(),
					.records = g_byte_array_new() };
}

static void spooled_stream_clear(void *data)
{
	struct spooled_stream *stream = data;

	g_array_unref(stream->chunks);
	g_clear_pointer(&stream->encoded, g_byte_array_unref);
	g_clear_pointer(&stream->records, g_byte_array_unref);
}

static void lane_free(void *data)
{
	struct lane *lane = data;

	if (!lane)
		return;
	spooled_stream_clear(&lane->schedule);
	spooled_stream_clear(&lane->pt);
	cutter_free(lane->cutter);
	g_free(lane);
}

Draft *draft_new(const Manifest *description)
{
	Draft *draft = g_new(Draft, 1);

	*draft = (Draft){
		.manifest = description ? manifest_copy(description) : manifest_new(),
		.state = spooled_stream_new(),
		.lanes = g_ptr_array_new_with_free_func(lane_free),
		.contents = g_array_new(FALSE, FALSE, sizeof(struct spooled_stream)),
		.content_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.first_pt_tsc = UINT64_MAX,
	};
	g_array_set_clear_func(draft->contents, spooled_stream_clear);
	if (!description)
		draft->manifest->triple = g_strdup("x86_64-unknown-linux-gnu");
	draft->failure = spool_open(&draft->spool_fd);
	return draft;
}

void draft_free(Draft *draft)
{
	if (!draft)
		return;
	if (draft->spool_fd >= 0)
		close(draft->spool_fd);
	manifest_free(draft->manifest);
	error_free(draft->failure);
	spooled_stream_clear(&draft->state);
	g_ptr_array_unref(draft->lanes);
	g_array_unref(draft->contents);
	g_hash_table_unref(draft->content_names);
	g_free(draft);
}

Manifest *draft_manifest(Draft *draft)
{
	return draft->manifest;
}

static void fail(Draft *draft, struct error *err)
{
	if (draft->failure)
		error_free(err);
	else
		draft->failure = err;
}

static void write_run(Draft *draft, struct spooled_stream *stream)
{
	if (!draft->failure)
		fail(draft,
		     spool_explain(file_write_all(draft->spool_fd, (struct bytes){ stream->encoded->data,
										   stream->encoded->len })));
	for (; stream->spooled_chunks < stream->chunks->len; stream->spooled_chunks++)
		g_array_index(stream->chunks, struct chunk, stream->spooled_chunks).offset +=
			draft->spool_bytes;
	draft->spool_bytes += stream->encoded->len;
	g_byte_array_set_size(stream->encoded, 0);
}

static void spool(Draft *draft, struct spooled_stream *stream, struct chunk chunk, struct bytes raw)
{
	if (draft->failure)
		return;
	if (stream->chunks->len)
		chunk.sequence = MAX(
			chunk.sequence,
			g_array_index(stream->chunks, struct chunk, stream->chunks->len - 1).sequence + 1);
	chunk.offset = stream->encoded->len;
	chunk_encode(&chunk, raw, stream->encoded);
	g_array_append_val(stream->chunks, chunk);
	if (stream->encoded->len >= RUN_BYTES)
		write_run(draft, stream);
}

/* Each chunk of records starts where the one before it ended. */
static void spool_records(Draft *draft, struct spooled_stream *stream, struct chunk chunk)
{
	if (stream->chunks->len)
		chunk.first_tsc =
			g_array_index(stream->chunks, struct chunk, stream->chunks->len - 1).last_tsc;
	chunk.last_tsc = MAX(chunk.last_tsc, chunk.first_tsc);
	spool(draft, stream, chunk, (struct bytes){ stream->records->data, stream->records->len });
	g_byte_array_set_size(stream->records, 0);
}

static struct lane *lane_at(Draft *draft, uint32_t index)
{
	if (index >= MANIFEST_MAX_LANES) {
		fail(draft,
		     error_new("a bundle holds at most %d CPUs or traced threads", MANIFEST_MAX_LANES));
		index = 0;
	}
	if (index >= draft->lanes->len)
		g_ptr_array_set_size(draft->lanes, (int)index + 1);
	if (!draft->lanes->pdata[index]) {
		struct lane lane = { .schedule = spooled_stream_new(), .pt = spooled_stream_new() };

		draft->lanes->pdata[index] = g_memdup2(&lane, sizeof(lane));
	}
	return draft->lanes->pdata[index];
}

void draft_add_state(Draft *draft, const struct record *record)
{
	record_encode(record, draft->state.records);
	if (draft->state.records->len >= CHUNK_TARGET_BYTES)
		spool_records(draft, &draft->state, (struct chunk){ .kind = STREAM_STATE });
}

void draft_add_schedule(Draft *draft, uint32_t lane_number, const struct record *record)
{
	struct lane *lane = lane_at(draft, lane_number);
	struct record ordered = *record;

	ordered.tsc = lane->schedule_tsc = MAX(record->tsc, lane->schedule_tsc);
	draft->latest_tsc = MAX(draft->latest_tsc, ordered.tsc);
	record_encode(&ordered, lane->schedule.records);
	if (lane->schedule.records->len >= SCHEDULE_CHUNK_TARGET_BYTES)
		spool_records(draft, &lane->schedule,
			      (struct chunk){ .kind = STREAM_SCHEDULE,
					      .lane = lane_number,
					      .last_tsc = ordered.tsc });
}

void draft_add_pt_chunk(Draft *draft, const struct chunk *chunk, struct bytes raw)
{
	if (raw.size)
		draft->first_pt_tsc = MIN(draft->first_pt_tsc, chunk->first_tsc);
	draft->latest_tsc = MAX(draft->latest_tsc, chunk->last_tsc);
	spool(draft, &lane_at(draft, chunk->lane)->pt, *chunk, raw);
}

void draft_add_schedule_chunk(Draft *draft, const struct chunk *chunk, struct bytes raw)
{
	struct lane *lane = lane_at(draft, chunk->lane);

	lane->schedule_is_copied = true;
	spool(draft, &lane->schedule, *chunk, raw);
}

static void take_cut_chunk(void *draft, struct chunk *chunk, struct bytes raw)
{
	draft_add_pt_chunk(draft, chunk, raw);
}

Cutter *draft_cutter(Draft *draft, uint32_t lane_number)
{
	struct lane *lane = lane_at(draft, lane_number);

	if (!lane->cutter)
		lane->cutter = cutter_new(&(struct cutter_options){
			.lane = lane_number, .emit = take_cut_chunk, .context = draft });
	return lane->cutter;
}

struct content_id draft_add_content(Draft *draft, struct bytes bytes)
{
	char name[CONTENT_NAME_BYTES];

	if (bytes.size > CONTENT_MAX_BYTES)
		fail(draft, error_new("a bundle holds no file above %llu bytes", CONTENT_MAX_BYTES));
	if (bytes.size == 0 || draft->failure)
		return (struct content_id){};

	struct content_id id = content_id_of(bytes);

	content_id_format(id, name);
	if (!g_hash_table_add(draft->content_names, g_strdup(name)))
		return id;
	fail(draft, spool_explain(content_write(draft->spool_fd, bytes)));

	uint64_t end = lseek(draft->spool_fd, 0, SEEK_CUR);
	struct spooled_stream stream = {
		.chunks = chunk_scan(draft->spool_fd, draft->spool_bytes, end - draft->spool_bytes),
		.content = id,
	};

	g_array_append_val(draft->contents, stream);
	draft->spool_bytes = end;
	return id;
}

static void close_window(Draft *draft)
{
	Manifest *manifest = draft->manifest;
	uint64_t flush_tsc = manifest->end_tsc ?: draft->latest_tsc;

	for (size_t i = 0; i < draft->lanes->len; i++) {
		const struct lane *lane = draft->lanes->pdata[i];

		if (lane && lane->cutter)
			cutter_flush(lane->cutter, flush_tsc);
	}
	manifest->end_tsc = manifest->end_tsc ?: draft->latest_tsc;
	if (!manifest->start_tsc && draft->first_pt_tsc <= manifest->end_tsc)
		manifest->origin_tsc = manifest->start_tsc = draft->first_pt_tsc;
}

static void pack(Draft *draft, struct spooled_stream *stream, Packer *packer)
{
	if (stream->encoded)
		write_run(draft, stream);
	packer_add(packer, draft->spool_fd, (const struct chunk *)stream->chunks->data, stream->chunks->len,
		   stream->content);
}

struct error *draft_save(Draft *draft, const char *path)
{
	close_window(draft);

	g_autoptr(Packer) packer = packer_new(draft->manifest);
	uint64_t end_tsc = MAX(draft->manifest->end_tsc, draft->latest_tsc);

	spool_records(draft, &draft->state, (struct chunk){ .kind = STREAM_STATE, .last_tsc = end_tsc });
	pack(draft, &draft->state, packer);
	for (size_t i = 0; i < draft->contents->len; i++)
		pack(draft, &g_array_index(draft->contents, struct spooled_stream, i), packer);
	for (uint32_t i = 0; i < draft->lanes->len; i++) {
		struct lane *lane = draft->lanes->pdata[i];

		if (!lane)
			continue;
		if (!lane->schedule_is_copied)
			spool_records(
				draft, &lane->schedule,
				(struct chunk){ .kind = STREAM_SCHEDULE, .lane = i, .last_tsc = end_tsc });
		pack(draft, &lane->schedule, packer);
		pack(draft, &lane->pt, packer);
	}
	if (draft->failure)
		return g_steal_pointer(&draft->failure);
	return strcmp(path, "-") == 0 ? packer_write(packer, STDOUT_FILENO) : packer_save(packer, path);
}
