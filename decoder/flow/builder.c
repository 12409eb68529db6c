#include "decoder/flow/builder.h"

static void open_span(struct builder *builder, struct span span)
{
	struct draft_span *last = tape_last(&builder->tape);

	if (last && last->span.state == SPAN_RUNNING)
		last->span.next_ip = span.ip;
	tape_open(&builder->tape, span)->switches = builder->owners.switches;
}

void builder_update_view(struct builder *builder)
{
	Space *space = builder->in_kernel ? tasks_kernel_space(builder->trace->tasks)
					  : builder->user_thread->process->space;

	builder->view_changes += view_update(&builder->views[builder->in_kernel], space, &builder->feed);
}

static bool has_view(const struct builder *builder)
{
	return builder->in_kernel || builder->user_thread;
}

static void locate(struct builder *builder)
{
	const struct view *view = &builder->views[builder->in_kernel];
	struct mapping mapping;

	builder->position = (struct position){ NODE_NONE, 0 };
	if (!has_view(builder))
		return;
	builder_update_view(builder);

	const struct target *target = target_find(builder->targets, builder->ip, view->tag);

	if (target) {
		builder->position = place_position(target->place);
	} else if (view_find(view, &builder->feed, builder->ip, &mapping)) {
		builder->position = targets_learn(builder->targets, builder->trace->graph, view->tag,
						  &mapping, builder->ip);
	}
}

static const struct image *image_at(struct builder *builder, uint64_t ip)
{
	struct mapping mapping = {};

	if (has_view(builder) && ip_is_kernel(ip) == builder->in_kernel)
		view_find(&builder->views[builder->in_kernel], &builder->feed, ip, &mapping);
	return mapping.image;
}

/* In user code the owner stays the same until the trace says otherwise. Anywhere else, a gap can hide a
 * switch. */
static bool gap_breaks_chain(const struct builder *builder, enum gap_cause cause)
{
	return builder->in_kernel || cause == GAP_OVERFLOW || cause == GAP_DAMAGED || cause == GAP_GUEST;
}

static void open_gap(struct builder *builder, struct span gap)
{
	const struct draft_span *last = tape_last(&builder->tape);
	bool new_chain = builder->owners.open && builder->owners.first_span == builder->tape.spans->len;

	gap.state = SPAN_GAP;
	gap.event = EVENT_GAP;
	if (!last || last->span.state != SPAN_GAP || last->span.cause != gap.cause ||
	    last->span.image != gap.image || (new_chain && !builder->in_kernel))
		open_span(builder, gap);
	if (gap_breaks_chain(builder, gap.cause))
		owners_close(&builder->owners);
	builder->last_gap = gap;
}

void builder_gap(struct builder *builder, enum gap_cause cause, uint64_t ip)
{
	open_gap(builder,
		 (struct span){ .cause = cause, .ip = ip, .image = ip ? image_at(builder, ip) : NULL });
}

void builder_miss_code(struct builder *builder)
{
	const struct image *image = image_at(builder, builder->ip);
	enum gap_cause cause = image && image->kind == IMAGE_PROBES ? GAP_PROBE : GAP_MISSING_CODE;

	open_gap(builder, (struct span){ .cause = has_view(builder) ? cause : GAP_OWNER_UNKNOWN,
					 .ip = builder->ip,
					 .image = image });
}

bool builder_miss_call(struct builder *builder)
{
	struct span gap = builder->last_gap;

	if (!gap.cause)
		return false;
	gap.ip = 0;
	open_gap(builder, gap);
	return true;
}

/* Returns true if a new chain began. `exact` is set where the present time is known. */
static bool enter(struct builder *builder, uint64_t ip, const struct horizon *exact)
{
	const Manifest *manifest = builder->trace->manifest;
	struct owners *owners = &builder->owners;
	bool was_in_kernel = builder->in_kernel, new_chain = !owners->open;

	builder->ip = ip;
	builder->in_kernel = ip_is_kernel(ip);
	if (builder->in_kernel && new_chain)
		owners_enter_kernel(owners,
				    exact ? *exact : feed_horizon(&builder->feed, owners_next_tsc(owners)),
				    manifest->filtered && !exact);
	else if (!builder->in_kernel && (new_chain || was_in_kernel))
		builder->user_thread = owners_enter_user(owners, exact, manifest->traces_kernel, &new_chain);
	locate(builder);
	return new_chain;
}

void builder_jump(struct builder *builder, uint64_t ip)
{
	if (enter(builder, ip, NULL))
		open_span(builder, (struct span){ .state = SPAN_RUNNING, .event = EVENT_RESUME, .ip = ip });
}

static void resume(struct builder *builder, uint64_t ip, enum span_event event, const struct horizon *exact)
{
	enter(builder, ip, exact);
	if (builder->position.node == NODE_NONE)
		builder_miss_code(builder);
	else
		open_span(builder, (struct span){ .state = SPAN_RUNNING, .event = event, .ip = ip });
}

void builder_resume(struct builder *builder, uint64_t ip)
{
	resume(builder, ip, EVENT_RESUME, NULL);
}

void builder_switch_stack(struct builder *builder)
{
	owners_switch_stack(&builder->owners);
	builder_event(builder, EVENT_SWITCH, builder->trace->manifest->stack_switch_ip, 0);
}

void builder_event(struct builder *builder, enum span_event event, uint64_t ip, uint64_t payload)
{
	open_span(builder,
		  (struct span){
			  .state = builder_state(builder), .event = event, .ip = ip, .payload = payload });
}

void builder_pause(struct builder *builder, enum span_event event, uint64_t ip)
{
	if (builder->feed.in_guest) {
		builder_gap(builder, GAP_GUEST, 0);
		return;
	}
	open_span(builder, (struct span){ .state = SPAN_PAUSED, .event = event, .ip = ip });
	owners_close(&builder->owners);
}

void builder_begin_segment(struct builder *builder, const struct segment *segment)
{
	bool first = !tape_last(&builder->tape);
	uint64_t before_tsc = builder->feed.clock.packet_tsc, ip = segment->status.ip;

	builder->feed.segment_end = segment->end;
	builder->last_gap = (struct span){};
	if (!feed_synchronise(&builder->feed, &segment->status)) {
		if (first || builder_state(builder) != SPAN_PAUSED || builder->feed.in_guest)
			builder_pause(builder, first ? EVENT_NONE : EVENT_PAUSE, 0);
	} else if (builder->tape.running) {
		builder_jump(builder, ip);
	} else {
		struct horizon now = { builder->feed.clock.tsc, false };

		resume(builder, ip, first ? EVENT_NONE : EVENT_RESUME,
		       builder->feed.clock.packet_tsc != before_tsc ? &now : NULL);
	}
}

static void skip_address(struct builder *builder, const struct flow_packet *next,
			 const struct packet *previous)
{
	bool maybe_deferred = next->packet.type == PACKET_TIP && builder->feed.habits->defers_tips &&
			      previous->type != PACKET_FUP;

	if (maybe_deferred && ip_is_kernel(next->ip))
		owners_close(&builder->owners);
	if (maybe_deferred || !next->has_ip || builder->feed.in_guest)
		return;
	if (next->packet.type == PACKET_FUP && tape_last(&builder->tape)->span.cause == GAP_GUEST)
		return;
	builder_resume(builder, next->ip);
	if (builder->tape.running && next->packet.type == PACKET_FUP && !packet_claims_fup(previous))
		feed_unread(&builder->feed);
}

bool builder_skip(struct builder *builder)
{
	for (struct packet previous = { .type = PACKET_PAD }; builder_state(builder) == SPAN_GAP;) {
		struct flow_packet next = feed_next(&builder->feed);

		switch (next.packet.type) {
		case PACKET_BAD:
			builder_gap(builder, GAP_DAMAGED, 0);
			return false;
		case PACKET_CUT:
			return false;
		case PACKET_OVF:
			builder_gap(builder, GAP_OVERFLOW, 0);
			break;
		case PACKET_PGD:
			builder_pause(builder, EVENT_PAUSE, 0);
			break;
		case PACKET_PGE:
			owners_close(&builder->owners);
			[[fallthrough]];
		case PACKET_TIP:
		case PACKET_FUP:
			skip_address(builder, &next, &previous);
			break;
		default:
			break;
		}
		previous = next.packet;
	}
	return true;
}
