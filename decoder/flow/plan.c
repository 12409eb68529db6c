#include "decoder/flow/plan.h"

/* How long after the last MTC a switch may have been that the trace has already passed. */
#define DOUBTFUL_PERIODS 2
#define MAX_SLICES_TRIED 4
/* No turn of the loop in plan_sketch() adds more stops than this, with the last one. */
#define STOPS_PER_TURN 4
#define TIP_MAX_BYTES 9

struct plan {
	struct planner *planner;
	struct sketch *sketch;
	struct lexemes *lexemes;
	size_t offset, size;
	uint64_t last_ip;
	uint64_t place; /* for the next token; 0 where the last one's path goes on */
	bool running, in_kernel;
	struct guess guess;

	uint64_t tsc;
	int last_mtc; /* -1 after a TSC */
	uint32_t mtcs_counted;
};

static uint64_t nowhere(void)
{
	return place_of((struct position){ NODE_NOWHERE, 1 }, 0);
}

static void count_mtc(struct plan *plan, uint8_t mtc)
{
	uint64_t periods = plan->last_mtc < 0 ? 0 : (uint8_t)(mtc - plan->last_mtc);

	plan->tsc += periods * (plan->planner->clock.period >> PERIOD_SHIFT);
	plan->last_mtc = mtc;
}

/* Good to a period or so. */
static uint64_t rough_tsc(struct plan *plan)
{
	while (plan->mtcs_counted < plan->lexemes->mtc_count)
		count_mtc(plan, plan->lexemes->mtcs[plan->mtcs_counted++]);
	return plan->tsc;
}

static void set_tsc(struct plan *plan, uint64_t payload)
{
	plan->tsc = tsc_extend(payload, plan->planner->clock.tsc);
	plan->last_mtc = -1;
	plan->mtcs_counted = plan->lexemes->mtc_count;
}

static uint64_t try_space(struct plan *plan, Space *space, uint64_t tsc, uint64_t ip)
{
	struct epoch *epoch = &plan->planner->epochs[ip_is_kernel(ip)];

	if (space != epoch->guess.space || tsc < epoch->guess.tsc || tsc >= epoch->end_tsc)
		epoch->guess = (struct guess){ space, tsc, view_tag(space, tsc, &epoch->end_tsc) };
	plan->guess = epoch->guess;
	return plan->guess.tag == VIEW_UNSETTLED ? 0 : guess_place(plan->planner->atlas, &plan->guess, ip);
}

/* The first process that has the lane about now, and has code at the address. */
static uint64_t try_processes(struct plan *plan, uint64_t ip)
{
	const GArray *slices = plan->planner->slices;
	uint64_t tsc = rough_tsc(plan), place = 0;
	uint64_t latest_tsc = tsc + DOUBTFUL_PERIODS * (plan->planner->clock.period >> PERIOD_SHIFT);
	size_t first = slices_find(slices, tsc), end = MIN(first + MAX_SLICES_TRIED, slices->len);

	for (size_t i = first; !place && i < end; i++) {
		const struct slice *slice = &g_array_index(slices, struct slice, i);

		if (slice->start_tsc > latest_tsc)
			break;
		if (slice->thread && !slice->thread->idle)
			place = try_space(plan, slice->thread->process->space, tsc, ip);
	}
	return place;
}

static void add_token(struct plan *plan, uint32_t code)
{
	struct lexemes *lexemes = plan->lexemes;

	lexemes->token_offsets[lexemes->token_count] = plan->offset;
	lexemes->tokens[lexemes->token_count++] = plan->place ^ path_key(NODE_NONE, code);
	plan->place = code == PATH_TO_TIP ? nowhere() : 0;
}

static struct moment present(const struct plan *plan)
{
	return (struct moment){ plan->lexemes->timing_count, plan->lexemes->mtc_count };
}

static void add_stop(struct plan *plan, unsigned int actions)
{
	plan->sketch->stops[plan->sketch->stop_count++] = (struct stop){
		actions, plan->lexemes->tip_count, { plan->offset, present(plan), plan->last_ip }, plan->guess
	};
	add_token(plan, PATH_ONE_NODE);
}

/* Opens a leg at `last_ip`, in whichever space that lies. Returns false if there seems to be no code. */
static bool arrive(struct plan *plan, unsigned int actions)
{
	const Trace *trace = plan->planner->atlas->trace;
	uint64_t ip = plan->last_ip, *last_tag = &plan->planner->tags[ip_is_kernel(ip)];
	uint64_t place = ip_is_kernel(ip) ? try_space(plan, tasks_kernel_space(trace->tasks), plan->tsc, ip)
					  : try_processes(plan, ip);

	plan->place = place ?: nowhere();
	plan->in_kernel = ip_is_kernel(ip);
	plan->running = place;
	if (place)
		actions |= STOP_OPENS | (*last_tag != plan->guess.tag ? STOP_FORGETS : 0);
	*last_tag = plan->guess.tag;
	add_stop(plan, actions);
	return place;
}

static struct packet packet_here(const struct plan *plan)
{
	return packet_parse((struct bytes){ plan->lexemes->bytes + plan->offset, plan->size - plan->offset });
}

/* Takes back what the lexer found from this token on. */
static void rewind_to(struct plan *plan, uint32_t token, uint32_t tips)
{
	struct lexemes *lexemes = plan->lexemes;
	struct moment moment = lexemes_moment(lexemes, token, present(plan));

	plan->offset = lexemes->token_offsets[token];
	plan->place = lexemes->tokens[token] ^ path_key(NODE_NONE, PATH_TO_TIP);
	lexemes->token_count = token;
	lexemes->tip_count = tips;
	lexemes->timing_count = moment.timings;
	lexemes->mtc_count = moment.mtcs;
}

/* For a TIP whose target is not cached. Returns 0 if the leg cannot go on there. */
static G_GNUC_NO_INLINE uint64_t find_target(const struct plan *plan, size_t offset, uint64_t *ip)
{
	struct packet tip =
		packet_parse((struct bytes){ plan->lexemes->bytes + offset, plan->size - offset });

	packet_ip(&tip, ip);
	return ip_is_kernel(*ip) == plan->in_kernel ? guess_place(plan->planner->atlas, &plan->guess, *ip)
						    : 0;
}

/* Mixes each TIP's place into the token after it. Returns false, and rewinds, at one that ends the leg. */
static bool resolve_tips(struct plan *plan, uint32_t first)
{
	const struct lexemes lexemes = *plan->lexemes;
	struct target *targets = plan->planner->atlas->targets;
	uint64_t *ips = plan->sketch->tip_ips, tag = plan->guess.tag, last_ip = plan->last_ip;

	for (uint32_t i = first; i < lexemes.tip_count; i++) {
		size_t token = lexemes.tip_tokens[i], offset = lexemes.token_offsets[token];
		uint64_t ip = target_ip(lexemes.bytes + offset, last_ip);
		const struct target *target = target_slot(targets, ip);
		uint64_t place = target->place;

		if (G_UNLIKELY(target->ip != ip || target->view_tag != tag)) {
			plan->last_ip = last_ip;
			place = find_target(plan, offset, &last_ip);
			if (!place) {
				rewind_to(plan, token, i);
				return false;
			}
			ip = last_ip;
		}
		lexemes.tokens[token + 1] ^= place;
		ips[i] = last_ip = ip;
	}
	plan->last_ip = last_ip;
	return true;
}

/* Takes packets for as long as they are common and stay in the leg's space. */
static void extend_leg(struct plan *plan)
{
	struct lexemes *lexemes = plan->lexemes;

	for (bool more = true; more;) {
		uint32_t first_token = lexemes->token_count, first_tip = lexemes->tip_count;
		size_t limit = MIN(plan->offset + LEXER_MAX_BYTES, plan->size);

		plan->offset = lexer_run(lexemes, plan->offset, limit, plan->in_kernel);
		more = limit < plan->size && plan->offset + TIP_MAX_BYTES > limit;
		lexemes->tokens[lexemes->token_count] = 0;
		lexemes->tokens[first_token] ^= plan->place;
		if (!resolve_tips(plan, first_tip))
			return;
		plan->place = lexemes->tokens[lexemes->token_count];
	}
}

/* Returns false where the sketch must end. */
static bool take_address(struct plan *plan, const struct packet *packet, bool interrupted,
			 unsigned int actions)
{
	if (plan->running && !interrupted)
		add_token(plan, PATH_TO_TIP);
	plan->offset += packet->size_bytes;
	plan->running = false;
	if (!packet_ip(packet, &plan->last_ip) || packet->type == PACKET_PGD)
		return packet->type == PACKET_PGD;
	return arrive(plan, actions);
}

/*
 * The walker takes the rare packets itself, up to the next that moves it on. The sketch follows along, and
 * opens a leg there. Returns false where it must end.
 */
static bool find_leg(struct plan *plan)
{
	for (bool interrupted = false;;) {
		struct packet packet = packet_here(plan);

		switch (packet.type) {
		case PACKET_TNT:
			if (!plan->running || interrupted || packet.size_bytes > 1)
				return false;
			add_token(plan, packet.payload);
			plan->offset++;
			add_stop(plan, STOP_OPENS);
			return true;
		case PACKET_TIP:
		case PACKET_PGE:
			return take_address(plan, &packet, interrupted, 0);
		case PACKET_PGD:
			take_address(plan, &packet, interrupted, 0);
			continue;
		case PACKET_FUP:
			packet_ip(&packet, &plan->last_ip);
			if (plan->running && !interrupted)
				add_stop(plan, STOP_RUNS_TO);
			interrupted = true;
			break;
		case PACKET_TSC:
			set_tsc(plan, packet.payload);
			break;
		case PACKET_MTC:
			rough_tsc(plan);
			count_mtc(plan, packet.payload);
			break;
		case PACKET_PAD:
		case PACKET_MODE:
		case PACKET_PIP:
		case PACKET_TMA:
		case PACKET_CYC:
		case PACKET_CBR:
			break;
		default:
			return false;
		}
		plan->offset += packet.size_bytes;
	}
}

/* Ends the leg that is open, and returns whether another has begun. */
static bool change_legs(struct plan *plan)
{
	struct packet packet = packet_here(plan);
	uint64_t ip = plan->last_ip;

	if (plan->sketch->stop_count + STOPS_PER_TURN < SKETCH_MAX_STOPS && packet.type == PACKET_TIP &&
	    packet_ip(&packet, &ip))
		return take_address(plan, &packet, false, STOP_CLOSES | STOP_CROSSES);
	add_stop(plan, STOP_CLOSES);
	return plan->sketch->stop_count + STOPS_PER_TURN < SKETCH_MAX_STOPS && find_leg(plan);
}

void plan_sketch(struct planner *planner, const struct segment *segment, struct sketch *sketch)
{
	const struct psb_status *status = &segment->status;
	struct plan plan = { .planner = planner,
			     .sketch = sketch,
			     .lexemes = &sketch->lexemes,
			     .offset = status->size_bytes,
			     .size = MIN(segment->end - segment->start, SKETCH_MAX_BYTES),
			     .last_ip = status->ip,
			     .place = nowhere() };

	sketch->lexemes.bytes = segment->start;
	set_tsc(&plan, status->has_tsc ? status->tsc : planner->clock.tsc);

	bool is_usable = status->size_bytes && status->size_bytes <= plan.size && !status->in_guest;

	for (bool open = is_usable && (status->has_ip ? arrive(&plan, 0) : find_leg(&plan)); open;
	     open = change_legs(&plan))
		extend_leg(&plan);
	add_stop(&plan, 0);
}
