#include "bundle/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "bundle/file.h"
#include "bundle/record.h"
#include "bundle/search.h"
#include "bundle/tar_index.h"

#define MAX_DAMAGE_NOTES 100

struct part {
	const struct member *member;
	struct tar_extent extent; /* empty if the member is missing */
	size_t first_index, count;
	uint64_t from_tsc, to_tsc; /* these tile the stream's time, whatever the members claim */
	struct chunk *chunks; /* made on first use */
};

struct Stream {
	Bundle *bundle;
	GArray *parts;
	size_t count;
	uint64_t raw_bytes;
};

struct Bundle {
	int fd;
	TarIndex *tar;
	Manifest *manifest;
	GHashTable *streams; /* by stream_key() */
	GMutex damage_lock;
	GHashTable *damage;
};

static void note_damage_in(Bundle *bundle, const char *name, struct error *err)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bundle->damage_lock);

	if (err && g_hash_table_size(bundle->damage) < MAX_DAMAGE_NOTES)
		g_hash_table_add(bundle->damage, g_strdup_printf("%s: %s", name, err->message));
	error_free(err);
}

static void note_damage(Bundle *bundle, const struct member *member, struct error *err)
{
	g_autofree char *name = member_name(member);

	note_damage_in(bundle, name, err);
}

static int string_compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

char **bundle_damage(Bundle *bundle)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bundle->damage_lock);
	unsigned int count;
	g_autofree char **notes = (char **)g_hash_table_get_keys_as_array(bundle->damage, &count);

	qsort(notes, count, sizeof(*notes), string_compare);
	return g_strdupv(notes);
}

static struct part *part_at(const Stream *stream, size_t index)
{
	return &g_array_index(stream->parts, struct part, index);
}

static void stream_free(void *data)
{
	Stream *stream = data;

	for (size_t i = 0; i < stream->parts->len; i++)
		g_free(part_at(stream, i)->chunks);
	g_array_unref(stream->parts);
	g_free(stream);
}

static char *stream_key(enum stream_kind kind, uint32_t lane, struct content_id content)
{
	return member_name(&(struct member){ .kind = kind, .lane = lane, .content = content });
}

static Stream *stream_named(const Bundle *bundle, enum stream_kind kind, uint32_t lane,
			    struct content_id content)
{
	g_autofree char *key = stream_key(kind, lane, content);

	return g_hash_table_lookup(bundle->streams, key);
}

Stream *bundle_stream(const Bundle *bundle, enum stream_kind kind, uint32_t lane)
{
	return stream_named(bundle, kind, lane, (struct content_id){});
}

Stream *bundle_content(const Bundle *bundle, struct content_id id)
{
	return stream_named(bundle, STREAM_CONTENT, 0, id);
}

static Stream *stream_for(Bundle *bundle, const struct member *member)
{
	Stream *stream = stream_named(bundle, member->kind, member->lane, member->content);

	if (stream)
		return stream;
	stream = g_new0(Stream, 1);
	stream->bundle = bundle;
	stream->parts = g_array_new(FALSE, FALSE, sizeof(struct part));
	g_hash_table_insert(bundle->streams, stream_key(member->kind, member->lane, member->content), stream);
	return stream;
}

static struct tar_extent member_locate(Bundle *bundle, const struct member *member, struct tar_extent before)
{
	g_autofree char *name = member_name(member);
	struct tar_extent extent = tar_index_find(bundle->tar, name);

	if (!extent.offset) {
		extent = tar_index_infer(bundle->tar, before, member->size_bytes);
		if (extent.size_bytes)
			note_damage(bundle, member, error_new("its tar header is unreadable"));
	}
	if (extent.size_bytes != member->size_bytes)
		note_damage(bundle, member,
			    error_new("%" PRIu64 " of its %" PRIu64 " bytes are there", extent.size_bytes,
				      member->size_bytes));
	return extent;
}

static struct error *add_member(Bundle *bundle, const struct member *member, struct tar_extent extent)
{
	g_autofree char *name = member_name(member);
	Stream *stream = stream_for(bundle, member);
	const struct part *last = stream->parts->len ? part_at(stream, stream->parts->len - 1) : NULL;
	struct part part = { .member = member, .extent = extent, .first_index = stream->count };

	if (last &&
	    (member->kind == STREAM_CONTENT || member->first_sequence <= last->member->first_sequence))
		return error_new("%s is listed twice or out of order", name);
	part.from_tsc = last ? last->to_tsc : 0;
	part.to_tsc = MAX(part.from_tsc, member->last_tsc);
	/* The bytes that are there bound the count, whatever the manifest claims. */
	part.count = MIN(member->chunks, part.extent.size_bytes / CHUNK_HEADER_BYTES + 1);
	if (part.count)
		g_array_append_val(stream->parts, part);
	stream->count += part.count;
	stream->raw_bytes += member->raw_bytes;
	return NULL;
}

static struct error *manifest_load(const Bundle *bundle, const char *name, Manifest **out)
{
	struct tar_extent extent = tar_index_find(bundle->tar, name);

	if (!extent.offset)
		return error_errno(ENOENT, "cannot find it in the tar");
	if (extent.size_bytes > MANIFEST_MAX_BYTES)
		return error_new("it is above the limit of %u bytes", MANIFEST_MAX_BYTES);

	g_autofree uint8_t *text = g_malloc(extent.size_bytes + 1);

	return file_read_at(bundle->fd, extent.offset, extent.size_bytes, text)
		       ?: manifest_parse((struct bytes){ text, extent.size_bytes }, out);
}

static struct error *manifest_choose(Bundle *bundle)
{
	struct error *err = manifest_load(bundle, MANIFEST_NAME, &bundle->manifest);

	/* Only damage and failed reads have a code. A refusal holds for the copy too. */
	if (err && err->code)
		error_free(manifest_load(bundle, MANIFEST_COPY_NAME, &bundle->manifest));
	if (bundle->manifest) {
		note_damage_in(bundle, MANIFEST_NAME, error_context(err, "its copy was used"));
		return NULL;
	}
	if (err->code != ENOENT)
		return error_context(err, MANIFEST_NAME);
	error_free(err);
	return error_new("not a bundle, or damaged at its start: it is no tar with a " MANIFEST_NAME);
}

static struct error *bundle_load(Bundle *bundle)
{
	struct error *err = tar_index_read(bundle->fd, &bundle->tar) ?: manifest_choose(bundle);
	struct tar_extent extent = err ? (struct tar_extent){} : tar_index_find(bundle->tar, MANIFEST_NAME);

	for (size_t i = 0; !err && i < bundle->manifest->members->len; i++) {
		const struct member *member = &g_array_index(bundle->manifest->members, struct member, i);

		extent = member_locate(bundle, member, extent);
		err = add_member(bundle, member, extent);
	}
	return err;
}

struct error *bundle_open(const char *path, Bundle **out)
{
	g_autoptr(Bundle) bundle = g_new0(Bundle, 1);

	g_mutex_init(&bundle->damage_lock);
	bundle->streams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stream_free);
	bundle->damage = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bundle->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (bundle->fd < 0)
		return error_errno(errno, "cannot open %s", path);

	struct error *err = bundle_load(bundle);

	if (err)
		return error_context(err, "%s", path);
	*out = g_steal_pointer(&bundle);
	return NULL;
}

void bundle_free(Bundle *bundle)
{
	if (!bundle)
		return;
	if (bundle->fd >= 0)
		close(bundle->fd);
	g_hash_table_unref(bundle->streams);
	g_hash_table_unref(bundle->damage);
	g_mutex_clear(&bundle->damage_lock);
	manifest_free(bundle->manifest);
	tar_index_free(bundle->tar);
	g_free(bundle);
}

const Manifest *bundle_manifest(const Bundle *bundle)
{
	return bundle->manifest;
}

int bundle_fd(const Bundle *bundle)
{
	return bundle->fd;
}

size_t stream_count(const Stream *stream)
{
	return stream ? stream->count : 0;
}

uint64_t stream_raw_bytes(const Stream *stream)
{
	return stream ? stream->raw_bytes : 0;
}

/* Each stand-in takes the time between its neighbours. */
static void place_stand_ins(const struct part *part, struct chunk *chunks)
{
	const struct member *member = part->member;

	for (size_t i = 0; i < part->count; i++) {
		if (!chunk_is_stand_in(&chunks[i]))
			continue;

		uint64_t from_tsc = i ? chunks[i - 1].last_tsc : member->first_tsc;
		uint64_t to_tsc = i + 1 < part->count ? chunks[i + 1].first_tsc : member->last_tsc;

		chunks[i] = (struct chunk){ .kind = member->kind,
					    .lane = member->lane,
					    .sequence = member->first_sequence + i,
					    .first_tsc = from_tsc,
					    .last_tsc = MAX(from_tsc, to_tsc) };
	}
}

/* A search by time must find the same chunk as a walk from either end. */
static void hold_in_order(const struct part *part, struct chunk *chunks)
{
	for (size_t i = 0; i < part->count; i++) {
		uint64_t floor_tsc = i ? chunks[i - 1].last_tsc : part->from_tsc;

		chunks[i].first_tsc = CLAMP(chunks[i].first_tsc, floor_tsc, part->to_tsc);
		chunks[i].last_tsc = CLAMP(chunks[i].last_tsc, chunks[i].first_tsc, part->to_tsc);
	}
}

static struct chunk *part_index(Bundle *bundle, const struct part *part)
{
	const struct member *member = part->member;
	g_autoptr(GArray) found = chunk_scan(bundle->fd, part->extent.offset, part->extent.size_bytes);
	struct chunk *chunks = g_new0(struct chunk, part->count);
	uint64_t checksum = 0;

	for (size_t i = 0; i < found->len; i++) {
		const struct chunk *chunk = &g_array_index(found, struct chunk, i);

		checksum = chunk_fold_checksum(chunk, checksum);
		if (chunk->kind == member->kind && chunk->lane == member->lane &&
		    chunk->sequence - member->first_sequence < part->count)
			chunks[chunk->sequence - member->first_sequence] = *chunk;
	}
	if (checksum != member->checksum && part->extent.size_bytes == member->size_bytes)
		note_damage(bundle, member,
			    error_new("its checksum is wrong; %u of %" PRIu64 " chunk headers are sound",
				      found->len, member->chunks));
	place_stand_ins(part, chunks);
	if (member->kind == STREAM_PT || member->kind == STREAM_SCHEDULE)
		hold_in_order(part, chunks);
	return chunks;
}

static struct part *part_holding(const Stream *stream, size_t index)
{
	return part_at(stream,
		       FIRST_WHERE(i, stream->parts->len, part_at(stream, i)->first_index > index) - 1);
}

const struct chunk *stream_chunk(Stream *stream, size_t index)
{
	struct part *part = part_holding(stream, index);

	if (g_once_init_enter(&part->chunks))
		g_once_init_leave(&part->chunks, part_index(stream->bundle, part));
	return &part->chunks[index - part->first_index];
}

size_t stream_find(Stream *stream, uint64_t tsc)
{
	size_t parts = stream ? stream->parts->len : 0;
	size_t found = FIRST_WHERE(i, parts, part_at(stream, i)->to_tsc >= tsc);

	if (found == parts)
		return stream_count(stream);

	const struct part *part = part_at(stream, found);

	return part->first_index +
	       FIRST_WHERE(i, part->count, stream_chunk(stream, part->first_index + i)->last_tsc >= tsc);
}

static bool chunk_is_sound(Stream *stream, size_t index, struct error *err)
{
	if (err)
		note_damage(stream->bundle, part_holding(stream, index)->member,
			    error_context(err, "chunk %" PRIu64, stream_chunk(stream, index)->sequence));
	return !err;
}

bool stream_read(Stream *stream, size_t index, uint8_t *out)
{
	const struct chunk *chunk = stream_chunk(stream, index);

	return !chunk_is_stand_in(chunk) &&
	       chunk_is_sound(stream, index, chunk_read(stream->bundle->fd, chunk, out));
}

GBytes *stream_read_records(Stream *stream, size_t index, GArray *out)
{
	size_t size = stream_chunk(stream, index)->raw_bytes, before = out->len;
	g_autofree uint8_t *raw = g_malloc(size + 1);

	if (stream_read(stream, index, raw) &&
	    chunk_is_sound(stream, index, records_decode((struct bytes){ raw, size }, out)))
		return g_bytes_new_take(g_steal_pointer(&raw), size);
	g_array_set_size(out, before);
	return NULL;
}

static void stream_check([[maybe_unused]] void *key, void *stream, void *buffer)
{
	for (size_t i = 0; i < stream_count(stream); i++) {
		enum stream_kind kind = stream_chunk(stream, i)->kind;
		g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));

		if (kind == STREAM_STATE || kind == STREAM_SCHEDULE)
			g_bytes_unref(stream_read_records(stream, i, records));
		else
			stream_read(stream, i, buffer);
	}
}

void bundle_check(Bundle *bundle)
{
	g_autofree uint8_t *buffer = g_malloc(CHUNK_MAX_BYTES);
	g_autoptr(Manifest) copy = NULL;

	g_hash_table_foreach(bundle->streams, stream_check, buffer);
	if (tar_index_find(bundle->tar, MANIFEST_COPY_NAME).offset)
		note_damage_in(bundle, MANIFEST_COPY_NAME, manifest_load(bundle, MANIFEST_COPY_NAME, &copy));
	note_damage_in(bundle, "the tar's padding", tar_index_check_padding(bundle->tar, bundle->fd));
}
