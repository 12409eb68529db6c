#include "recorder/excerpt.h"

#include <sys/stat.h>

#include "bundle/packer.h"
#include "bundle/search.h"
#include "recorder/needed_code.h"
#include "recorder/timebase.h"

/* A stream that ends this long before the others was stuck, and does not cut the window short. */
#define STUCK_NS (2 * NS_PER_SECOND)
#define TAR_OVERHEAD_BYTES 2048

struct piece {
	struct chunk chunk;
	int fd;
};

struct Excerpt {
	Pin *pin;
	GTree *streams; /* arrays of struct piece, by kind and lane */
	Packer *packer;
	uint64_t size_bytes;
};

static int stream_compare(const void *a, const void *b, void *)
{
	const struct chunk *first = a, *second = b;

	return COMPARE(first->kind, second->kind) ?: COMPARE(first->lane, second->lane);
}

Excerpt *excerpt_new(Pin *pin)
{
	Excerpt *excerpt = g_new0(Excerpt, 1);

	excerpt->pin = pin;
	excerpt->streams = g_tree_new_full(stream_compare, NULL, g_free, (GDestroyNotify)g_array_unref);
	return excerpt;
}

void excerpt_free(Excerpt *excerpt)
{
	if (!excerpt)
		return;
	packer_free(excerpt->packer);
	g_tree_unref(excerpt->streams);
	pin_free(excerpt->pin);
	g_free(excerpt);
}

static GArray *file_scan(int fd)
{
	struct stat status = {};

	fstat(fd, &status);
	return chunk_scan(fd, 0, status.st_size);
}

static void streams_scan(Excerpt *excerpt)
{
	g_autoptr(GArray) fds = pin_stream_fds(excerpt->pin);

	for (size_t i = 0; i < fds->len; i++) {
		int fd = g_array_index(fds, int, i);
		g_autoptr(GArray) chunks = file_scan(fd);

		for (size_t j = 0; j < chunks->len; j++) {
			struct piece piece = { g_array_index(chunks, struct chunk, j), fd };
			GArray *pieces = g_tree_lookup(excerpt->streams, &piece.chunk);

			if (!pieces) {
				pieces = g_array_new(FALSE, FALSE, sizeof(piece));
				g_tree_insert(excerpt->streams, g_memdup2(&piece.chunk, sizeof(piece.chunk)),
					      pieces);
			}
			g_array_append_val(pieces, piece);
		}
	}
}

#define FOR_EACH_STREAM(node, excerpt)                                           \
	for (GTreeNode * (node) = g_tree_node_first((excerpt)->streams); (node); \
	     (node) = g_tree_node_next(node))

static const struct piece *piece_at(GTreeNode *stream, size_t index)
{
	return &g_array_index((GArray *)g_tree_node_value(stream), struct piece, index);
}

static const struct chunk *chunk_at(GTreeNode *stream, size_t index)
{
	return &piece_at(stream, index)->chunk;
}

static size_t chunk_count(GTreeNode *stream)
{
	return ((GArray *)g_tree_node_value(stream))->len;
}

/* The time until which every stream is complete. */
static uint64_t held_end(const Excerpt *excerpt, const Manifest *description)
{
	uint64_t latest_tsc = 0;

	FOR_EACH_STREAM (stream, excerpt)
		latest_tsc = MAX(latest_tsc, chunk_at(stream, chunk_count(stream) - 1)->last_tsc);

	uint64_t end_tsc = latest_tsc;

	FOR_EACH_STREAM (stream, excerpt) {
		uint64_t tsc = chunk_at(stream, chunk_count(stream) - 1)->last_tsc;

		if (latest_tsc - tsc < tsc_ticks(&description->tsc, STUCK_NS))
			end_tsc = MIN(end_tsc, tsc);
	}
	return end_tsc;
}

/* From when the sideband is complete and some CPU has PT. */
static uint64_t held_start(const Excerpt *excerpt)
{
	uint64_t start_tsc = 0, pt_tsc = UINT64_MAX;

	FOR_EACH_STREAM (stream, excerpt) {
		const struct chunk *first = chunk_at(stream, 0);
		bool is_cut = first->sequence > 0 || first->gap == GAP_OVERWRITTEN;

		if (first->kind == STREAM_PT)
			pt_tsc = MIN(pt_tsc, is_cut ? first->first_tsc : 0);
		else if (is_cut)
			start_tsc = MAX(start_tsc, first->first_tsc);
	}
	return pt_tsc == UINT64_MAX ? start_tsc : MAX(start_tsc, pt_tsc);
}

static struct error *window_fit(const Excerpt *excerpt, Manifest *description, uint64_t last_ns)
{
	if (!g_tree_nnodes(excerpt->streams) ||
	    chunk_at(g_tree_node_first(excerpt->streams), 0)->kind != STREAM_STATE)
		return error_new("the ring holds no recording");
	if (!description->end_tsc)
		description->end_tsc = held_end(excerpt, description);
	description->start_tsc = MAX(description->start_tsc, held_start(excerpt));
	if (description->end_tsc <= description->start_tsc)
		return error_new("the ring holds nothing of that time");
	if (last_ns && tsc_ticks(&description->tsc, last_ns) < description->end_tsc - description->start_tsc)
		description->start_tsc = description->end_tsc - tsc_ticks(&description->tsc, last_ns);
	description->origin_tsc = description->start_tsc;
	return NULL;
}

/* PT is decoded from a PSB, and state from the checkpoint at the start of a file. */
static size_t first_needed(GTreeNode *stream, uint64_t tsc)
{
	size_t index = FIRST_WHERE(i, chunk_count(stream) - 1, chunk_at(stream, i)->last_tsc >= tsc);

	while (index && (chunk_at(stream, index)->kind == STREAM_STATE
				 ? piece_at(stream, index - 1)->fd == piece_at(stream, index)->fd
				 : chunk_at(stream, index)->flags & CHUNK_CONTINUES))
		index--;
	return index;
}

static void pieces_add(Excerpt *excerpt, int fd, const GArray *chunks, struct content_id content)
{
	packer_add(excerpt->packer, fd, (const struct chunk *)chunks->data, chunks->len, content);
	for (size_t i = 0; i < chunks->len; i++)
		excerpt->size_bytes +=
			CHUNK_HEADER_BYTES + g_array_index(chunks, struct chunk, i).stored_bytes;
	excerpt->size_bytes += TAR_OVERHEAD_BYTES * (1 + chunks->len / 256);
}

/* State is taken to its end, since an image is described only once it is captured. */
static void stream_add(Excerpt *excerpt, GTreeNode *stream, uint64_t from_tsc, uint64_t to_tsc,
		       NeededCode *needed)
{
	g_autoptr(GArray) run = g_array_new(FALSE, FALSE, sizeof(struct chunk));

	for (size_t i = first_needed(stream, from_tsc); i < chunk_count(stream); i++) {
		const struct piece *piece = piece_at(stream, i);
		bool is_last = i + 1 == chunk_count(stream) ||
			       (piece->chunk.kind != STREAM_STATE && piece->chunk.last_tsc > to_tsc);

		g_array_append_val(run, piece->chunk);
		needed_code_read(needed, piece->fd, &piece->chunk);
		if (is_last || piece_at(stream, i + 1)->fd != piece->fd) {
			pieces_add(excerpt, piece->fd, run, (struct content_id){});
			g_array_set_size(run, 0);
		}
		if (is_last)
			return;
	}
}

static void contents_add(Excerpt *excerpt, NeededCode *needed)
{
	g_autoptr(GArray) ids = needed_code_contents(needed);

	for (size_t i = 0; i < ids->len; i++) {
		struct content_id id = g_array_index(ids, struct content_id, i);
		int fd = pin_content_fd(excerpt->pin, id);
		g_autoptr(GArray) chunks = fd < 0 ? NULL : file_scan(fd);

		if (chunks)
			pieces_add(excerpt, fd, chunks, id);
	}
}

struct error *excerpt_select(Excerpt *excerpt, Manifest *description, uint64_t last_ns)
{
	streams_scan(excerpt);

	struct error *err = pin_check(excerpt->pin) ?: window_fit(excerpt, description, last_ns);

	if (err)
		return err;

	g_autoptr(NeededCode) needed = needed_code_new();
	uint64_t sideband_tsc = description->start_tsc;

	/* Decoding starts a little before the window, and needs owners and code from there on. */
	FOR_EACH_STREAM (stream, excerpt)
		if (chunk_at(stream, 0)->kind == STREAM_PT)
			sideband_tsc = MIN(
				sideband_tsc,
				chunk_at(stream, first_needed(stream, description->start_tsc))->first_tsc);
	excerpt->packer = packer_new(description);
	excerpt->size_bytes = 4 * TAR_OVERHEAD_BYTES;
	FOR_EACH_STREAM (stream, excerpt)
		stream_add(excerpt, stream,
			   chunk_at(stream, 0)->kind == STREAM_PT ? description->start_tsc : sideband_tsc,
			   description->end_tsc, needed);
	contents_add(excerpt, needed);
	return NULL;
}

uint64_t excerpt_bytes(const Excerpt *excerpt)
{
	return excerpt->size_bytes;
}

struct error *excerpt_write(Excerpt *excerpt, int fd)
{
	return packer_write(excerpt->packer, fd);
}
