#include "decoder/flow/decoder.h"

#include "decoder/flow/reference.h"
#include "decoder/flow/settle.h"
#include "decoder/flow/sketcher.h"

#define UNIT_MAX_BYTES (2 * CHUNK_MAX_BYTES)
#define SWITCH_MAX_NS 1000000

struct Decoder {
	const Trace *trace;
	struct cpu_habits habits;
	struct stride_table strides;
	struct target *targets;
	Sketcher *sketcher; /* NULL on a CPU that cannot run the lexer */
	struct transcript transcript;
	GByteArray *packets;
	GArray *segments, *spans, *slices, *outages;
};

Decoder *decoder_new(const Trace *trace)
{
	Decoder *decoder = g_new(Decoder, 1);

	*decoder = (Decoder){
		.trace = trace,
		.habits = cpu_habits_of(trace->manifest),
		.targets = g_aligned_alloc0(1U << TARGET_CACHE_BITS, sizeof(struct target), 64),
		.packets = g_byte_array_sized_new(2 * CHUNK_TARGET_BYTES),
		.segments = g_array_new(FALSE, FALSE, sizeof(struct segment)),
		.spans = g_array_new(FALSE, FALSE, sizeof(struct draft_span)),
		.slices = g_array_new(FALSE, FALSE, sizeof(struct slice)),
		.outages = g_array_new(FALSE, FALSE, sizeof(struct outage)),
	};
	stride_table_init(&decoder->strides);
	if (lexer_is_supported())
		decoder->sketcher =
			sketcher_new((struct atlas){ trace, decoder->targets, &decoder->strides });
	transcript_init(&decoder->transcript);
	return decoder;
}

void decoder_free(Decoder *decoder)
{
	if (!decoder)
		return;
	stride_table_clear(&decoder->strides);
	sketcher_free(decoder->sketcher);
	transcript_clear(&decoder->transcript);
	g_aligned_free(decoder->targets);
	g_byte_array_unref(decoder->packets);
	g_array_unref(decoder->segments);
	g_array_unref(decoder->spans);
	g_array_unref(decoder->slices);
	g_array_unref(decoder->outages);
	g_free(decoder);
}

/* Joins the unit's chunks, as far as they can be read. Returns why the rest is missing, or GAP_NONE. */
static enum gap_cause read_packets(Decoder *decoder, Stream *stream, struct flow *flow)
{
	const struct unit *unit = &flow->unit;
	GByteArray *packets = decoder->packets;

	for (size_t i = 0; i < unit->chunks; i++) {
		const struct chunk *chunk = stream_chunk(stream, unit->first_chunk + i);
		size_t size = packets->len;

		if (i == 0 && (chunk->flags & CHUNK_CONTINUES))
			return GAP_OVERWRITTEN;
		if (chunk->sequence != unit->sequence + i || size + chunk->raw_bytes > UNIT_MAX_BYTES)
			return GAP_DAMAGED;
		if (!stream_read(stream, unit->first_chunk + i,
				 g_byte_array_set_size(packets, size + chunk->raw_bytes)->data + size)) {
			g_byte_array_set_size(packets, size);
			return GAP_DAMAGED;
		}
		flow->statistics.skipped_bytes += chunk->skipped_bytes;
		if (i > 0 && chunk->gap)
			g_array_append_vals(
				decoder->outages,
				&(struct outage){ stream_chunk(stream, unit->first_chunk + i - 1)->last_tsc,
						  chunk->first_tsc, chunk->gap },
				1);
	}
	return GAP_NONE;
}

/* The fence lies past the array's length, in room that it keeps. */
static enum gap_cause read_fenced_packets(Decoder *decoder, Stream *stream, struct flow *flow)
{
	enum gap_cause missing = read_packets(decoder, stream, flow);
	GByteArray *packets = decoder->packets;
	size_t size = packets->len;

	memset(g_byte_array_set_size(packets, size + LEXER_SLACK)->data + size, STRIDE_FENCE, LEXER_SLACK);
	g_byte_array_set_size(packets, size);
	return missing;
}

static void builder_init(struct builder *builder, Decoder *decoder, struct flow *flow)
{
	const Trace *trace = decoder->trace;
	const uint8_t *packets = decoder->packets->data;

	*builder = (struct builder){
		.trace = trace,
		.targets = decoder->targets,
		.tape = tape_start(flow, decoder->spans),
		.feed = { .at = packets + psb_find((struct bytes){ packets, decoder->packets->len }),
			  .end = packets + decoder->packets->len,
			  .mode = MODE_EXEC_64,
			  .clock = packet_clock_for(trace->manifest, &flow->unit),
			  .habits = &decoder->habits,
			  .tape = &builder->tape },
		.owners = { .slices = decoder->slices,
			    .feed = &builder->feed,
			    .tape = &builder->tape,
			    .switch_ticks = timebase_ticks(&trace->timebase, SWITCH_MAX_NS),
			    .stops_before_switches = trace->manifest->stops_before_switches },
	};
	flow->period_ticks = builder->feed.clock.period >> PERIOD_SHIFT;
	flow->statistics.skipped_bytes += builder->feed.at - packets;
}

/* Lists the segments from the feed on. The last one ends as `tail` says. */
static void find_segments(const struct feed *feed, struct segment tail, GArray *segments)
{
	g_array_set_size(segments, 0);
	for (const uint8_t *start = feed->at; start < feed->end; start = tail.end) {
		const uint8_t *body = start + PSB_BYTES;

		tail.start = start;
		tail.end = body + psb_find((struct bytes){ body, feed->end - body });
		psb_parse((struct bytes){ start, tail.end - start }, &tail.status);
		if (segments->len) {
			struct segment *before = &g_array_index(segments, struct segment, segments->len - 1);

			before->has_next_ip = tail.status.has_ip;
			before->next_ip = tail.status.ip;
		}
		g_array_append_val(segments, tail);
	}
}

static bool try_walker(Decoder *decoder, Sketcher *sketcher, struct builder *builder,
		       const struct segment *segment)
{
	struct flow *flow = builder->tape.flow;
	const struct builder checkpoint = *builder;
	size_t steps = flow->step_count, ticks = flow->tick_count, spans = decoder->spans->len;

	if (walker_run(&decoder->strides, sketcher ? sketcher_next(sketcher) : NULL, builder, segment))
		return true;
	*builder = checkpoint;
	flow->step_count = steps;
	flow->tick_count = ticks;
	g_array_set_size(decoder->spans, spans);
	return false;
}

static void decode_segments(Decoder *decoder, struct builder *builder, enum engine engine,
			    struct segment tail)
{
	struct flow_statistics *statistics = &builder->tape.flow->statistics;
	Sketcher *sketcher = engine == ENGINE_WALKER ? decoder->sketcher : NULL;

	find_segments(&builder->feed, tail, decoder->segments);
	if (sketcher)
		sketcher_begin(sketcher, &builder->tape.flow->unit, decoder->segments, decoder->slices);
	for (size_t i = 0; i < decoder->segments->len; i++) {
		const struct segment *segment = &g_array_index(decoder->segments, struct segment, i);

		statistics->segments++;
		if (engine == ENGINE_LIBIPT || !try_walker(decoder, sketcher, builder, segment)) {
			statistics->libipt_segments++;
			reference_run(&decoder->transcript, builder, segment);
		}
		builder->feed.at = segment->end;
	}
	statistics->time_corrections += builder->feed.clock.corrections;
}

/* A run that no PSB takes up has an unknown end. */
static void end_unit(struct builder *builder, enum gap_cause missing, const struct segment *tail,
		     enum gap_cause cause_after)
{
	struct draft_span *last = tape_last(&builder->tape);
	bool cut_short = !missing && builder->tape.running && !tail->has_next_ip && cause_after;

	builder->tape.flow->gap_goes_on = cut_short;
	if (missing || cut_short)
		builder_gap(builder, missing ?: cause_after, 0);
	else if (builder->tape.running && tail->has_next_ip)
		last->span.next_ip = tail->next_ip;
	else if (builder->tape.running)
		builder_pause(builder, EVENT_PAUSE, 0);
	owners_close(&builder->owners);
}

static void decode_packets(Decoder *decoder, struct builder *builder, enum engine engine, struct flow *flow)
{
	const struct unit *unit = &flow->unit;
	Stream *stream = bundle_stream(decoder->trace->bundle, STREAM_PT, unit->lane);
	size_t end = unit->first_chunk + unit->chunks;
	enum gap_cause missing = read_fenced_packets(decoder, stream, flow);
	const struct chunk *last = stream_chunk(stream, end - 1);
	struct segment tail = { .has_next_ip = !missing && (last->flags & CHUNK_HAS_NEXT_IP),
				.next_ip = last->next_ip };

	builder_init(builder, decoder, flow);
	/* The recorder drops only whole segments in which it had the CPU already. */
	if (unit->first_chunk && stream_chunk(stream, unit->first_chunk)->gap == GAP_RECORDER)
		builder->owners.switched_tsc = stream_chunk(stream, unit->first_chunk - 1)->last_tsc;
	decode_segments(decoder, builder, engine, tail);
	if (!missing && !tape_last(&builder->tape))
		missing = decoder->packets->len ? GAP_DAMAGED : last->gap ?: GAP_NOT_TRACED;
	end_unit(builder, missing, &tail,
		 end < stream_count(stream) ? stream_chunk(stream, end)->gap : GAP_NONE);
}

/* Where no PT was asked for, its absence is no gap. */
static void fill_hole(Decoder *decoder, struct builder *builder, struct flow *flow)
{
	builder_init(builder, decoder, flow);
	if (decoder->trace->manifest->traces_user || decoder->trace->manifest->traces_kernel)
		builder_gap(builder, flow->unit.hole, 0);
	else
		builder_pause(builder, EVENT_NONE, 0);
}

void decoder_run(Decoder *decoder, const struct unit *unit, enum engine engine, struct flow *flow)
{
	struct builder builder;

	flow->unit = *unit;
	flow->statistics = (struct flow_statistics){};
	flow->gap_goes_on = false;
	g_byte_array_set_size(decoder->packets, 0);
	g_array_set_size(decoder->outages, 0);
	schedule_slices(decoder->trace->schedule, unit->lane, unit->from_tsc, unit->to_tsc, decoder->slices);
	if (unit->hole)
		fill_hole(decoder, &builder, flow);
	else
		decode_packets(decoder, &builder, engine, flow);
	tape_settle(&builder.tape, decoder->slices, decoder->outages);
}
