/* The trace of a cut by thread. A segment mixes all who ran on its CPU, so what stays is encoded anew. */
#include "decoder/flow/packet_clock.h"
#include "decoder/formats/cut/cut.h"
#include "decoder/formats/cut/interrupts.h"

struct lane {
	struct encoder encoder;
	Cutter *cutter;
	const struct thread *thread; /* whose trace is open, or NULL */
	uint64_t end_tsc, latest_tsc, next_ip; /* of its last span */
};

struct writer {
	const struct cut *cut;
	struct interrupt_rules rules;
	GHashTable *lanes;
	GHashTable *borrowed; /* by thread */
	struct borrowed *current;
	bool found_any;
};

static void lane_free(void *data)
{
	struct lane *lane = data;

	g_byte_array_unref(lane->encoder.out);
	g_free(lane);
}

static struct lane *lane_at(const struct writer *writer, const struct unit *unit)
{
	const Manifest *manifest = writer->cut->trace->manifest;
	struct lane *lane = g_hash_table_lookup(writer->lanes, GUINT_TO_POINTER(unit->lane));

	if (lane)
		return lane;
	lane = g_new(struct lane, 1);
	*lane = (struct lane){
		.encoder = { g_byte_array_new(), manifest->timed,
			     manifest->pt_config & PT_CONFIG_CYC
				     ? packet_clock_for(manifest, unit).nominal_ratio
				     : 0,
			     true },
		.cutter = draft_cutter(writer->cut->draft, unit->lane),
	};
	g_hash_table_insert(writer->lanes, GUINT_TO_POINTER(unit->lane), lane);
	return lane;
}

static void hand_over(struct lane *lane)
{
	encoder_flush(&lane->encoder);
	cutter_feed(lane->cutter, (struct bytes){ lane->encoder.out->data, lane->encoder.out->len },
		    lane->end_tsc);
	g_byte_array_set_size(lane->encoder.out, 0);
}

/* A time on each side of a thread's trace, inside its slice, leaves no doubt about the owner. */
static void end_turn(struct lane *lane)
{
	if (!lane->thread)
		return;
	encoder_pause(&lane->encoder, lane->next_ip);
	encoder_sync(&lane->encoder);
	encoder_tick(&lane->encoder, MIN(lane->end_tsc, lane->latest_tsc), TICK_FIRM);
	lane->thread = NULL;
}

static void break_off(struct lane *lane, enum gap_cause cause)
{
	end_turn(lane);
	hand_over(lane);
	cutter_lose(lane->cutter, cause, lane->end_tsc);
	encoder_restart(&lane->encoder);
}

/* The last moment that is still in the span's slice. */
static uint64_t latest_tsc_of(const struct flow *flow, const struct span *span)
{
	for (const struct span *next = span + 1; next < flow->spans + flow->span_count; next++) {
		if (next->thread != span->thread)
			return span->end_tsc - (span->end_tsc > 0);
		if (next->end_tsc > span->end_tsc)
			break;
	}
	return span->end_tsc;
}

static bool keeps_run(void *context, const struct run *run)
{
	struct writer *writer = context;

	if (!borrowed_take_run(writer->current, &writer->rules, run))
		return false;
	usage_add_placement(writer->cut->usage, run->placement);
	writer->found_any = true;
	return true;
}

/* Code that is missing here is missing in the cut, where the same gap comes of entering it. */
static bool recurs_by_itself(const struct span *gap)
{
	return (gap->cause == GAP_MISSING_CODE || gap->cause == GAP_PROBE) && gap->ip &&
	       !ip_is_kernel(gap->ip);
}

/* The trace starts even where no instruction follows: at missing code, or where the first one faults. */
static void enter_span(const struct writer *writer, struct encoder *encoder, const struct flow *flow,
		       const struct span *span)
{
	const struct node *nodes = writer->cut->trace->graph->nodes;
	bool has_steps = span->first_step < span->end_step;

	if (span->state == SPAN_PAUSED || span->event == EVENT_INTERRUPT || ip_is_kernel(span->ip) ||
	    (encoder->running && span->state != SPAN_GAP))
		return;
	encoder_enter(encoder, span->ip,
		      has_steps ? nodes[path_key_node(flow->steps[span->first_step].key)].narrow_bits : 0);
}

/* Ends what the lane held before, unless the span simply goes on from there. */
static void take_turn(const struct writer *writer, struct lane *lane, const struct span *span,
		      uint64_t start_tsc)
{
	if (lane->end_tsc != start_tsc && !writer->cut->trace->manifest->per_thread)
		break_off(lane, GAP_CUT);
	if (lane->thread != span->thread) {
		end_turn(lane);
		encoder_tick(&lane->encoder, start_tsc, TICK_FIRM);
	}
	lane->thread = span->thread;
}

/* Times are estimated within a unit, so user code that runs into a new one does so in the cut too. */
static void keep_unit_start(struct lane *lane, const struct span *first)
{
	if (!lane->encoder.running || !lane->encoder.timed || first->state != SPAN_RUNNING ||
	    ip_is_kernel(first->ip | lane->encoder.ip))
		return;
	encoder_arrive(&lane->encoder, first->ip);
	hand_over(lane);
	cutter_flush(lane->cutter, first->start_tsc);
	encoder_tick(&lane->encoder, first->start_tsc, TICK_FIRM);
}

static void write_gap(struct lane *lane, const struct span *gap, uint64_t from_tsc, uint64_t to_tsc)
{
	lane->end_tsc = from_tsc;
	encoder_break(&lane->encoder, lane->next_ip);
	break_off(lane, gap->cause);
	encoder_tick(&lane->encoder, to_tsc, TICK_FIRM);
	lane->thread = gap->thread;
	lane->end_tsc = lane->latest_tsc = to_tsc;
}

static void write_part(struct writer *writer, const struct flow *flow, const struct span *span,
		       const struct selection *part)
{
	struct lane *lane = lane_at(writer, &flow->unit);
	struct replay replay = { writer->cut->trace->graph,
				 &lane->encoder,
				 keeps_run,
				 encoder_pause,
				 writer,
				 MIN(latest_tsc_of(flow, span), part->to_tsc) };
	uint64_t first_insn, end_insn;

	take_turn(writer, lane, span, part->from_tsc);
	if (span->state == SPAN_GAP && !recurs_by_itself(span)) {
		write_gap(lane, span, part->from_tsc, MIN(span->end_tsc, part->to_tsc));
		return;
	}
	selection_clip(part, flow, span, &first_insn, &end_insn);
	if (span == flow->spans && part->from_tsc == span->start_tsc)
		keep_unit_start(lane, span);
	if (part->from_tsc == span->start_tsc || span->state == SPAN_GAP)
		enter_span(writer, &lane->encoder, flow, span);
	encoder_sync(&lane->encoder);
	if (span->state == SPAN_GAP ||
	    (span->first_insn == span->end_insn && !ip_is_kernel(span->ip | span->next_ip)))
		usage_add_edges(writer->cut->usage, span);
	replay_span(&replay, flow, span, first_insn, end_insn);
	lane->end_tsc = MIN(span->end_tsc, part->to_tsc);
	lane->latest_tsc = replay.latest_tsc;
	lane->next_ip = span->next_ip;
	if (lane->encoder.out->len >= CHUNK_TARGET_BYTES)
		hand_over(lane);
}

static struct borrowed *borrowed_of(const struct writer *writer, const struct thread *thread)
{
	struct borrowed *borrowed = g_hash_table_lookup(writer->borrowed, thread);

	if (!borrowed)
		g_hash_table_insert(writer->borrowed, (void *)thread, borrowed = g_new0(struct borrowed, 1));
	return borrowed;
}

/* One span can hold both sides of an exec, of which only one may be chosen. */
static void write_span(struct writer *writer, const struct flow *flow, const struct span *span)
{
	const struct selection *selection = writer->cut->selection;
	const GArray *identities = span->thread->identities;
	const struct identity *end = &g_array_index(identities, struct identity, identities->len);
	struct selection part = { .from_tsc = MAX(selection->from_tsc, span->start_tsc) };

	writer->current = borrowed_of(writer, span->thread);
	borrowed_take_span(writer->current, span);
	writer->found_any |=
		!writer->cut->trace->manifest->traces_user && !writer->cut->trace->manifest->traces_kernel;
	for (const struct identity *next = thread_identity(span->thread, part.from_tsc) + 1;;
	     part.from_tsc = next++->tsc) {
		bool chosen = selection_has_thread_at(selection, span->thread, part.from_tsc);

		while (next < end && next->tsc < span->end_tsc &&
		       selection_has_thread_at(selection, span->thread, next->tsc) == chosen)
			next++;

		bool is_last = next == end || next->tsc >= MIN(span->end_tsc, selection->to_tsc);

		part.to_tsc = is_last ? selection->to_tsc : next->tsc - 1;
		if (chosen)
			write_part(writer, flow, span, &part);
		else
			*writer->current = (struct borrowed){};
		if (is_last)
			return;
	}
}

bool cut_encode_threads(const struct cut *cut, Symbols *symbols)
{
	g_autoptr(GHashTable) lanes = g_hash_table_new_full(NULL, NULL, NULL, lane_free);
	g_autoptr(GHashTable) borrowed = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(Merge) merge = merge_new(cut->workers, cut->selection, FORWARDS);
	struct writer writer = {
		cut, interrupt_rules_for(cut->trace, symbols), lanes, borrowed, NULL, false
	};

	for (struct merged_span next; merge_next(merge, &next);)
		write_span(&writer, &next.batch->flow, next.span);
	for (size_t i = 0; i < cut->trace->lanes->len; i++) {
		struct unit unit = { .lane = g_array_index(cut->trace->lanes, uint32_t, i) };

		if (!cut->trace->manifest->per_thread) {
			break_off(lane_at(&writer, &unit), GAP_CUT);
		} else if (g_hash_table_contains(lanes, GUINT_TO_POINTER(unit.lane))) {
			end_turn(lane_at(&writer, &unit));
			hand_over(lane_at(&writer, &unit));
		}
	}
	return writer.found_any;
}
