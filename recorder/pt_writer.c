#include "recorder/pt_writer.h"

/* In overwrite mode nothing uses them up between snapshots. */
#define MAX_SLICES 4096

/* A time in which the recorder had the CPU. */
struct slice {
	uint64_t start_tsc, end_tsc;
};

struct PtWriter {
	struct track track;
	Cutter *cutter;
	struct cpu_budget *budget;
	bool shedding;
	bool broken; /* a chunk could not be written, and none has been since */
	bool orphaned; /* the start of the current segment could not be written */
	GQueue slices;
	uint64_t turn_tsc; /* when the present thread got the CPU */
	uint64_t stop_tsc; /* 0 once the switch before it is kept */
	uint64_t previous_psb_tsc;
	struct pt_figures figures;
};

static void chunk_store(void *context, struct chunk *cut, struct bytes raw)
{
	PtWriter *writer = context;
	struct chunk chunk = *cut;

	writer->orphaned &= (chunk.flags & CHUNK_CONTINUES) != 0;
	if (writer->orphaned) {
		chunk = (struct chunk){ .first_tsc = chunk.last_tsc, .last_tsc = chunk.last_tsc };
		raw.size = 0;
	}
	if (writer->broken || writer->orphaned)
		chunk.gap = GAP_LOST;
	writer->broken = !track_append(&writer->track, chunk, raw);
	writer->orphaned |= writer->broken;
	if (writer->broken)
		return;

	writer->figures.last_tsc = chunk.last_tsc;

	writer->figures.kept_bytes += raw.size;
	writer->figures.stored_bytes += writer->track.stored->len;
}

/* A switch is stamped while the old thread still runs, so the first PSB after it may be that thread's. */
static bool segment_is_own(PtWriter *writer, const struct psb_segment *segment)
{
	const struct slice *slice;

	while ((slice = g_queue_peek_head(&writer->slices)) && slice->end_tsc <= segment->start_tsc)
		g_free(g_queue_pop_head(&writer->slices));
	return slice && segment->end_tsc < slice->end_tsc &&
	       slice->start_tsc < (segment->starts_in_kernel ? writer->previous_psb_tsc : segment->start_tsc);
}

static enum gap_cause segment_verdict(void *context, const struct psb_segment *segment)
{
	PtWriter *writer = context;
	bool is_own = segment_is_own(writer, segment);

	writer->previous_psb_tsc = segment->start_tsc;
	if (is_own && !writer->shedding)
		return GAP_RECORDER;
	writer->figures.shed_segments += writer->shedding;
	return writer->shedding ? GAP_SHED : GAP_NONE;
}

PtWriter *pt_writer_new(Ring *ring, uint32_t cpu, struct cpu_budget *budget)
{
	PtWriter *writer = g_new0(PtWriter, 1);

	writer->track = track_new(ring, STREAM_PT, cpu);
	writer->budget = budget;
	writer->cutter = cutter_new(&(struct cutter_options){
		.lane = cpu, .live = true, .emit = chunk_store, .drop = segment_verdict, .context = writer });
	return writer;
}

void pt_writer_free(PtWriter *writer)
{
	if (!writer)
		return;
	cutter_free(writer->cutter);
	track_clear(&writer->track);
	g_queue_clear_full(&writer->slices, g_free);
	g_free(writer);
}

static void set_owner(PtWriter *writer, uint64_t tsc, bool is_recorder)
{
	struct slice *last = g_queue_peek_tail(&writer->slices);
	bool was_recorder = last && last->end_tsc == UINT64_MAX;

	if (was_recorder && !is_recorder)
		last->end_tsc = tsc;
	if (was_recorder || !is_recorder)
		return;
	g_queue_push_tail(&writer->slices,
			  g_memdup2(&(struct slice){ tsc, UINT64_MAX }, sizeof(struct slice)));
	if (writer->slices.length > MAX_SLICES)
		g_free(g_queue_pop_head(&writer->slices));
}

/* Splits the recorder's slice. Too little trace follows that switch to show a decoder that it is over. */
static void keep_switch_before_stop(PtWriter *writer)
{
	const struct slice *last = g_queue_peek_tail(&writer->slices);

	if (writer->stop_tsc && last && last->end_tsc == UINT64_MAX) {
		set_owner(writer, writer->turn_tsc, false);
		set_owner(writer, writer->turn_tsc, true);
	}
	writer->stop_tsc = 0;
}

void pt_writer_note_owner(PtWriter *writer, uint64_t tsc, bool is_recorder)
{
	if (tsc > writer->stop_tsc)
		keep_switch_before_stop(writer);
	writer->turn_tsc = tsc;
	set_owner(writer, tsc, is_recorder);
}

void pt_writer_note_stop(PtWriter *writer, uint64_t tsc)
{
	writer->stop_tsc = tsc;
}

void pt_writer_feed(PtWriter *writer, struct bytes bytes, uint64_t near_tsc)
{
	keep_switch_before_stop(writer);
	writer->shedding = writer->budget && cpu_budget_is_spent(writer->budget);
	writer->figures.traced_bytes += bytes.size;
	cutter_feed(writer->cutter, bytes, near_tsc);
}

Cutter *pt_writer_cutter(PtWriter *writer)
{
	return writer->cutter;
}

void pt_writer_rest(PtWriter *writer)
{
	track_rest(&writer->track);
}

const struct pt_figures *pt_writer_figures(const PtWriter *writer)
{
	return &writer->figures;
}
