#include "decoder/flow/reference.h"

#include "decoder/flow/instruction.h"

#define STEPS_PER_BYTE 64
/* Some 100,000 instructions without a packet: only wrong code, or an endless loop, has more. */
#define MAX_UNPROVEN_STEPS 4096
#define LONG_TNT_BITS 47

/* An instruction run that libipt has walked, and that no packet has confirmed yet. */
struct unproven {
	struct step step;
	uint64_t tally;
	bool switches_stack;
};

struct reference {
	struct builder *builder;
	struct transcript *transcript;
	const struct segment *segment;
	struct pt_insn_decoder *decoder;

	bool fetching; /* the next read of memory is for the next instruction */
	bool follows_on; /* which lies right after the last one */
	struct node run;
	struct position run_start;
	GArray *unproven;
	uint64_t bits; /* of the TNT that was read last */
	unsigned int unused_bits;
	GArray *calls; /* their return addresses */
	size_t shared_calls; /* the innermost of them, which libipt has on top of its own stack too */
	struct tape_mark last_address; /* the steps up to here ended at an address that a packet gave */
};

static void end_run(struct reference *reference)
{
	struct node *run = &reference->run;
	Graph *graph = reference->builder->trace->graph;

	if (!run->insns)
		return;

	struct unproven unproven = {
		.step = { path_key(graph_node_or_literal(graph, reference->run_start.node, run),
				   PATH_ONE_NODE),
			  reference->run_start.placement },
		.tally = tally_of(run->insns, node_is_call(run)),
		.switches_stack = graph->nodes[reference->run_start.node].switches_stack,
	};

	g_array_append_val(reference->unproven, unproven);
	run->insns = 0;
}

/* The packets up to `read_to` have been used: their ticks come first, then the instructions that they prove.
 */
static bool commit(struct reference *reference, const uint8_t *read_to)
{
	struct builder *builder = reference->builder;
	bool fits = true;

	for (struct packet packet = { .size_bytes = 1 }; builder->feed.at < read_to && packet.size_bytes;) {
		packet = feed_next(&builder->feed).packet;
		if (packet.type == PACKET_TNT) {
			reference->bits = packet.payload;
			reference->unused_bits += 63 - __builtin_clzll(packet.payload);
		}
	}
	end_run(reference);
	for (size_t i = 0; i < reference->unproven->len; i++) {
		const struct unproven *unproven = &g_array_index(reference->unproven, struct unproven, i);

		if (unproven->switches_stack)
			builder_switch_stack(builder);
		fits &= tape_step(&builder->tape, unproven->step, unproven->tally);
	}
	g_array_set_size(reference->unproven, 0);
	return fits;
}

/* Like the walker, reads the ticks before a packet ahead of its instructions: they decide which code those
 * are. */
static void read_ticks(struct reference *reference)
{
	if (!reference->unused_bits && reference->builder->tape.running)
		feed_peek(&reference->builder->feed);
}

static void mark_address(struct reference *reference)
{
	reference->last_address = (struct tape_mark){ reference->builder->tape.flow->step_count,
						      reference->builder->tape.tally };
}

static void begin_run(struct reference *reference, uint64_t ip)
{
	struct builder *builder = reference->builder;

	end_run(reference);
	builder_jump(builder, ip);
	read_ticks(reference);
	reference->run_start = builder->position;
	reference->run.offset = builder->trace->graph->nodes[builder->position.node].offset;
	reference->run.text = builder->trace->graph->nodes[builder->position.node].text;
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *, uint64_t ip, void *context)
{
	struct reference *reference = context;
	const struct placement *placements = reference->builder->trace->graph->placements;

	if (reference->fetching && (!reference->follows_on || !reference->run.insns ||
				    ip >= placements[reference->run_start.placement].mapping.end))
		begin_run(reference, ip);
	reference->fetching = false;

	const struct mapping *mapping = &placements[reference->run_start.placement].mapping;

	if (reference->run_start.node == NODE_NONE || ip < mapping->start || ip >= mapping->end)
		return -pte_nomap;

	struct bytes code = content_read(mapping->image->content, ip - mapping->bias, size);

	if (!code.size)
		return -pte_nomap;
	memcpy(buffer, code.data, code.size);
	/* libipt 2.0 does not know these, so it gets an IRET of their length. */
	if (instruction_is_fred_return(code))
		memcpy(buffer, (const uint8_t[FRED_RETURN_BYTES]){ 0x66, 0x66, 0x48, 0xcf },
		       FRED_RETURN_BYTES);
	return (int)code.size;
}

/* libipt's classes do not tell direct from indirect. In every mode only opcode FF is indirect. */
static bool is_indirect(const struct pt_insn *insn)
{
	size_t i = 0;

	while (i + 1 < insn->size && insn->raw[i] != 0xff && (insn->raw[i] & 0xfc) != 0xe8)
		i++;
	return insn->raw[i] == 0xff;
}

static enum node_kind kind_of(const struct pt_insn *insn)
{
	switch (insn->iclass) {
	case ptic_call:
		return is_indirect(insn) ? NODE_INDIRECT_CALL : NODE_CALL;
	case ptic_jump:
		return is_indirect(insn) ? NODE_INDIRECT_JUMP : NODE_JUMP;
	case ptic_return:
		return NODE_RETURN;
	case ptic_cond_jump:
		return NODE_CONDITIONAL;
	case ptic_far_call:
		return NODE_FAR_CALL;
	case ptic_far_return:
		return NODE_FAR_RETURN;
	case ptic_far_jump:
		return NODE_FAR_JUMP;
	default:
		return NODE_PLAIN;
	}
}

static struct label label_now(const struct reference *reference)
{
	uint64_t time = 0;

	pt_insn_time(reference->decoder, &time, NULL, NULL);
	return transcript_label(reference->transcript, time);
}

static void add_insn(struct reference *reference, const struct pt_insn *insn)
{
	struct node *run = &reference->run;

	run->kind = kind_of(insn);
	run->narrow_bits = insn->mode == ptem_64bit ? 0 : insn->mode == ptem_32bit ? 32 : 16;
	run->lengths[run->insns++] = insn->size;
	reference->follows_on = run->kind == NODE_PLAIN && run->insns < NODE_MAX_INSNS;
}

static void push_call(struct reference *reference, const struct pt_insn *insn)
{
	bool calls_next = reference->run.kind == NODE_CALL && insn->size > sizeof(uint32_t) &&
			  !load_le32(insn->raw + insn->size - sizeof(uint32_t));

	if (!node_is_call(&reference->run) || calls_next)
		return;
	g_array_append_vals(reference->calls, &(uint64_t){ insn->ip + insn->size }, 1);
	reference->shared_calls++;
}

/* In the CPU every return pops a call. In libipt only a compressed one does, so its stack is no more use. */
static void drop_call(struct reference *reference)
{
	g_array_set_size(reference->calls, reference->calls->len - (reference->calls->len > 0));
	reference->shared_calls = 0;
}

/* Returns libipt's status, as do the functions below. */
static int restart(struct reference *reference, uint64_t ip)
{
	const struct builder *builder = reference->builder;
	uint64_t leading_bit = 1ULL << MIN(reference->unused_bits, LONG_TNT_BITS);

	reference->follows_on = false;
	reference->shared_calls = 0;
	return pt_insn_sync_set(reference->decoder,
				transcript_restart(reference->transcript, &builder->feed,
						   builder->tape.running, ip,
						   leading_bit | (reference->bits & (leading_bit - 1))));
}

static int take_compressed_return(struct reference *reference, int status)
{
	GArray *calls = reference->calls;

	if (status < 0 && status != -pte_retstack_empty)
		return status;
	if (!calls->len)
		return -pte_retstack_empty;

	uint64_t ip = g_array_index(calls, uint64_t, calls->len - 1);

	g_array_set_size(calls, calls->len - 1);
	if (!reference->shared_calls || status < 0)
		return restart(reference, ip);
	reference->shared_calls--;
	return status;
}

static int take_insn(struct reference *reference)
{
	struct pt_insn insn = {};

	reference->fetching = true;

	int status = pt_insn_next(reference->decoder, &insn, sizeof(insn));

	if (insn.iclass == ptic_error || reference->fetching)
		return status < 0 ? status : -pte_bad_insn;
	add_insn(reference, &insn);
	push_call(reference, &insn);
	if (reference->run.kind < NODE_CONDITIONAL)
		return reference->unproven->len < MAX_UNPROVEN_STEPS ? status : -pte_bad_query;

	bool gave_address = reference->run.kind > NODE_RETURN;
	const uint8_t *read_to = label_now(reference).branch_packet;

	/* A branch that has used no packet is refused, or stops the trace and has its event to come. */
	if (read_to <= reference->builder->feed.at && (gave_address || !reference->unused_bits))
		return status;
	if (!commit(reference, read_to))
		return -pte_bad_query;
	if (gave_address && status >= 0)
		mark_address(reference);
	if (!gave_address && reference->unused_bits) {
		reference->unused_bits--;
		return reference->run.kind == NODE_RETURN ? take_compressed_return(reference, status)
							  : status;
	}
	if (reference->run.kind == NODE_RETURN)
		drop_call(reference);
	return status;
}

static void take_tsx(struct builder *builder, const struct pt_event *event)
{
	enum span_event kind = event->variant.tsx.speculative ? EVENT_TSX_BEGIN : EVENT_TSX_COMMIT;

	builder_event(builder, event->variant.tsx.aborted ? EVENT_TSX_ABORT : kind, event->variant.tsx.ip, 0);
}

static void take_branch_event(struct builder *builder, const struct pt_event *event)
{
	const struct span *last = &tape_last(&builder->tape)->span;

	/* An abort's own jump to its handler is no interrupt. */
	if (last->event != EVENT_TSX_ABORT || last->first_step != builder->tape.flow->step_count)
		builder_event(builder, EVENT_INTERRUPT, event->variant.async_branch.from, 0);
	builder_jump(builder, event->variant.async_branch.to);
}

static void apply_event(struct builder *builder, const struct pt_event *event)
{
	switch (event->type) {
	case ptev_enabled:
		builder_resume(builder, event->variant.enabled.ip);
		break;
	case ptev_disabled:
		builder_pause(builder, EVENT_PAUSE, event->ip_suppressed ? 0 : event->variant.disabled.ip);
		break;
	case ptev_async_disabled:
		builder_pause(builder, EVENT_INTERRUPT, event->variant.async_disabled.at);
		break;
	case ptev_async_branch:
		take_branch_event(builder, event);
		break;
	case ptev_overflow:
		if (event->ip_suppressed)
			builder_pause(builder, EVENT_PAUSE, 0);
		else
			builder_resume(builder, event->variant.overflow.ip);
		break;
	case ptev_tsx:
		take_tsx(builder, event);
		break;
	case ptev_ptwrite:
		builder_event(builder, EVENT_PTWRITE, event->ip_suppressed ? 0 : event->variant.ptwrite.ip,
			      event->variant.ptwrite.payload);
		break;
	case ptev_exstop:
	case ptev_pwrx:
		builder_event(builder, EVENT_POWER, 0, 0);
		break;
	default:
		break;
	}
}

/* libipt labels an interrupt by its FUP, and has also used the packet after that. */
static void finish_interrupt(struct feed *feed)
{
	if (packet_parse((struct bytes){ feed->packet, feed->at - feed->packet }).type == PACKET_FUP)
		feed_next(feed);
}

static int take_event(struct reference *reference)
{
	struct builder *builder = reference->builder;
	struct pt_event event = { .type = ptev_tick };
	int status = pt_insn_event(reference->decoder, &event, sizeof(event));
	struct label label = transcript_label(reference->transcript, event.tsc);

	if (event.type == ptev_tick || event.type == ptev_exec_mode || event.status_update)
		return status;
	if (event.type == ptev_overflow) {
		reference->run.insns = 0;
		g_array_set_size(reference->unproven, 0);
		builder_gap(builder, GAP_OVERFLOW, 0);
	}
	if (!commit(reference, label.any_packet))
		return -pte_bad_query;
	if (event.type == ptev_async_branch || event.type == ptev_async_disabled)
		finish_interrupt(&builder->feed);
	/* A call out of the traced range comes back by a PGE, which pops nothing. */
	if (event.type == ptev_disabled &&
	    (node_is_call(&reference->run) || reference->run.kind == NODE_RETURN))
		drop_call(reference);
	mark_address(reference);
	reference->follows_on = false;
	if (label_is_final(label, reference->segment) && event.type == ptev_async_disabled)
		return -pte_eos;
	apply_event(builder, &event);
	return status;
}

/* Decodes until the end, an error or a gap. */
static int decode(struct reference *reference)
{
	struct builder *builder = reference->builder;

	reference->unused_bits = 0;
	g_array_set_size(reference->calls, 0);
	mark_address(reference);

	int status = restart(reference, builder->ip);

	while (status >= 0 && builder_state(builder) != SPAN_GAP) {
		if (status & pts_event_pending)
			status = take_event(reference);
		else if (status & pts_eos)
			status = -pte_eos;
		else if (builder->tape.running)
			status = take_insn(reference);
		else /* while tracing is off, only an event may come */
			status = feed_peek(&builder->feed).size_bytes ? -pte_no_enable : -pte_eos;
	}
	return status;
}

/* libipt reads ahead, so it refuses an OVF that lacks its FUP at the branch before. */
static const uint8_t *overflow_ahead(const struct feed *feed)
{
	struct feed scout = feed_scout(feed);

	for (int i = 0; i < 2; i++)
		if (feed_next(&scout).packet.type == PACKET_OVF)
			return scout.packet;
	return NULL;
}

/* Wrong code shows only some way in, so nothing since the last address that a packet gave is kept. */
static void take_error(struct reference *reference, int status)
{
	struct builder *builder = reference->builder;
	const uint8_t *overflow = status == -pte_bad_context ? overflow_ahead(&builder->feed) : NULL;
	uint64_t ip = builder->ip;

	if (status == -pte_nomap && commit(reference, builder->feed.at)) {
		builder_miss_code(builder);
	} else if (overflow) {
		commit(reference, overflow);
		builder_gap(builder, GAP_OVERFLOW, 0);
	} else if (status != -pte_retstack_empty || !builder_miss_call(builder)) {
		tape_retract(&builder->tape, reference->last_address);
		builder_gap(builder, GAP_MISMATCH, builder->tape.running ? ip : 0);
	}
}

/* Reads the timing packets that are left. A byte that starts no packet has hidden all after it. */
static void finish(struct builder *builder)
{
	struct flow_packet next;

	do
		next = feed_next(&builder->feed);
	while (next.packet.size_bytes);
	if (next.packet.type == PACKET_BAD)
		builder_gap(builder, GAP_DAMAGED, 0);
}

static struct pt_insn_decoder *decoder_over(struct reference *reference)
{
	GByteArray *bytes = reference->transcript->bytes;
	size_t size = bytes->len;
	struct pt_config config;

	g_byte_array_append(bytes, (const uint8_t[INSN_MAX_BYTES]){},
			    INSN_MAX_BYTES); /* libipt 2.0 reads a byte too far */
	pt_config_init(&config);
	config.begin = bytes->data;
	config.end = bytes->data + size;
	config.errata = reference->builder->feed.habits->errata;

	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);

	if (!decoder)
		g_error("libipt: out of memory");
	pt_image_set_callback(pt_insn_get_image(decoder), read_code, reference);
	return decoder;
}

void reference_run(struct transcript *transcript, struct builder *builder, const struct segment *segment)
{
	g_autoptr(GArray) unproven = g_array_new(FALSE, FALSE, sizeof(struct unproven));
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct reference reference = { .builder = builder,
				       .transcript = transcript,
				       .segment = segment,
				       .unproven = unproven,
				       .calls = calls };
	size_t size = segment->end - builder->feed.at;

	tape_reserve(&builder->tape, STEPS_PER_BYTE * size + MAX_UNPROVEN_STEPS + 1, size + 1);
	builder_begin_segment(builder, segment);
	transcript_write(transcript, &builder->feed, segment);
	reference.decoder = decoder_over(&reference);
	for (const uint8_t *last_start = NULL; builder_skip(builder);) {
		/* A restart that fails on its first packet must not be tried again. */
		if (builder->feed.at == last_start && !feed_next(&builder->feed).packet.size_bytes)
			break;
		last_start = builder->feed.at;

		int status = decode(&reference);

		if (status == -pte_eos && builder_state(builder) != SPAN_GAP)
			break;
		if (builder_state(builder) != SPAN_GAP)
			take_error(&reference, status);
		reference.run.insns = 0;
		g_array_set_size(unproven, 0);
	}
	finish(builder);
	pt_insn_free_decoder(reference.decoder);
}
