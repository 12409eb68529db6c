#include "decoder/flow/rider.h"

#include "bundle/search.h"

static LEXER_CPU void take_stride(struct rider *rider, const struct stride *stride)
{
	rider_step(rider, stride);
}

static bool leads_nowhere(uint64_t place)
{
	return path_key_node(place) == NODE_NOWHERE;
}

static void forget_calls(uint64_t *innermost)
{
	for (; !leads_nowhere(*innermost); innermost--)
		*innermost = path_key(NODE_NOWHERE, 0);
}

static void mark_waypoint(const struct rider *rider, struct bookmark at, struct waypoint *out)
{
	uint64_t *entry = rider->top;
	uint32_t count = 0;

	while (count < RETURN_STACK_KEPT && !leads_nowhere(*entry))
		out->returns[count++] = *entry--;
	forget_calls(entry);
	out->at = at;
	out->place = rider->place;
	out->step = rider->step;
	out->tally = rider->tally;
	out->floor = rider->saddle->stack_base + (entry - rider->saddle->stack);
	out->return_count = count;
}

static struct leg *leg_at_hand(const struct rider *rider)
{
	const struct sketch *sketch = rider->saddle->sketch;

	return &g_array_index(sketch->legs, struct leg, sketch->leg_count);
}

static struct leg *open_leg(struct rider *rider, struct bookmark at)
{
	GArray *legs = rider->saddle->sketch->legs;

	if (legs->len == rider->saddle->sketch->leg_count)
		g_array_set_size(legs, legs->len + 1);

	struct leg *leg = leg_at_hand(rider);

	leg->view_tag = rider->saddle->stop->guess.tag;
	mark_waypoint(rider, at, &leg->start);
	rider->saddle->in_leg = true;
	return leg;
}

static void close_leg(struct rider *rider, struct bookmark at, bool crosses)
{
	mark_waypoint(rider, at, &leg_at_hand(rider)->end);
	leg_at_hand(rider)->crosses = crosses;
	rider->saddle->in_leg = false;
	rider->saddle->sketch->leg_count += crosses || !leads_nowhere(rider->place);
}

static void wipe(uint64_t *entries, size_t count)
{
	for (size_t i = 0; i < count; i++)
		entries[i] = path_key(NODE_NOWHERE, 0);
}

/* Moves the innermost calls to the middle of the stack. */
static void centre_stack(struct rider *rider)
{
	uint64_t *stack = rider->saddle->stack, *top = stack + RIDER_STACK_SIZE / 2;
	size_t kept = MIN(rider->top - stack, RETURN_STACK_KEPT);

	memmove(top + 1 - kept, rider->top + 1 - kept, kept * sizeof(*top));
	wipe(stack, top + 1 - kept - stack);
	rider->saddle->stack_base += rider->top - top;
	rider->top = top;
}

bool rider_make_room(struct rider *rider)
{
	const struct sketch *sketch = rider->saddle->sketch;
	size_t depth = rider->top - rider->saddle->stack;

	if (depth <= RIDER_STEPS_AHEAD + 1 || depth >= RIDER_STACK_SIZE - RIDER_STEPS_AHEAD - 1)
		centre_stack(rider);
	return rider->step + RIDER_STEPS_AHEAD <= sketch->steps + sketch->step_room;
}

static void push_calls_up_to(Graph *graph, struct rider *rider, uint64_t ip)
{
	struct position position = place_position(rider->place);
	struct path path;

	for (int i = 0; i < PATH_MAX_NODES && rider_make_room(rider); i++, position.node = path.next) {
		const struct node *node = graph_node(graph, position.node);

		if (!node->insns || node->kind >= NODE_CONDITIONAL ||
		    ip - graph_ip(graph, position) < node_bytes(node, node->insns))
			break;
		path_follow(graph, path_key(position.node, PATH_ONE_NODE), &path);
		if (path.pushed != NODE_NONE)
			*++rider->top = place_of((struct position){ path.pushed, position.placement }, 0);
	}
	rider_make_room(rider);
}

/* These return false once the sketch is done. */
static bool pass_stop(const struct atlas *atlas, struct rider *rider)
{
	const struct sketch *sketch = rider->saddle->sketch;
	const struct stop *stop = rider->saddle->stop =
		rider->saddle->stop ? rider->saddle->stop + 1 : sketch->stops;

	if (stop->actions & STOP_CLOSES)
		close_leg(rider, stop->at, stop->actions & STOP_CROSSES);
	if (stop->actions & STOP_RUNS_TO)
		push_calls_up_to(atlas->trace->graph, rider, stop->at.last_ip);
	if (stop->actions & STOP_FORGETS)
		forget_calls(rider->top);
	if (stop->actions & STOP_OPENS)
		open_leg(rider, stop->at);
	if (stop + 1 == sketch->stops + sketch->stop_count)
		return false;
	*rider->token++ = rider->tally;
	rider->place = *rider->token & PLACEMENT_MASK ? *rider->token : rider->place ^ *rider->token;
	return true;
}

static uint64_t ip_before(const struct rider *rider, size_t token)
{
	const struct sketch *sketch = rider->saddle->sketch;
	const struct stop *stop = rider->saddle->stop;
	size_t tips = FIRST_WHERE(i, sketch->lexemes.tip_count, sketch->lexemes.tip_tokens[i] >= token);

	return tips > stop->tips ? sketch->tip_ips[tips - 1] : stop->at.last_ip;
}

/* Where a token starts that lies between the last stop and the next. */
static struct bookmark bookmark_before(const struct rider *rider, size_t token)
{
	const struct lexemes *lexemes = &rider->saddle->sketch->lexemes;

	return (struct bookmark){ lexemes->token_offsets[token],
				  lexemes_moment(lexemes, token, rider->saddle->stop[1].at.moment),
				  ip_before(rider, token) };
}

/* The walker has then read a TNT, but not yet a TIP. */
void rider_break_leg(struct rider *rider)
{
	uint32_t code = path_key_code(rider->place);

	if (!rider->saddle->in_leg || code == PATH_ONE_NODE)
		return;

	struct bookmark at = bookmark_before(rider, rider->token - rider->saddle->sketch->lexemes.tokens);

	at.offset += code != PATH_TO_TIP;
	close_leg(rider, at, false);
}

/* The path at hand, in whichever mapping it lies. Returns false if only the walker can tell. */
static bool find_path(const struct atlas *atlas, struct rider *rider, struct path *path)
{
	Graph *graph = atlas->trace->graph;
	struct position position = place_position(rider->place);
	uint32_t code = path_key_code(rider->place);

	if (graph_node(graph, position.node)->kind == NODE_OUTSIDE) {
		uint64_t ip = graph_ip(graph, position);
		bool stays = ip_is_kernel(ip) == ip_is_kernel(rider->saddle->stop->at.last_ip);
		uint64_t place = stays ? guess_place(atlas, &rider->saddle->stop->guess, ip) : 0;

		if (!place)
			return false;
		rider->place = place ^ path_key(NODE_NONE, code);
	}
	path_follow(graph, rider->place, path);
	return path_is_stride(path, code);
}

static bool step_uncached(const struct atlas *atlas, struct rider *rider)
{
	struct path path;

	if (!find_path(atlas, rider, &path))
		return false;

	struct stride stride = stride_of(rider->place, &path);

	take_stride(rider, &stride);
	return true;
}

/* The walker must see a stack switch, so the packet that it lies in belongs to no leg. */
static bool pass_switch(const struct atlas *atlas, struct rider *rider)
{
	const struct sketch *sketch = rider->saddle->sketch;
	const uint64_t *token = rider->token;
	size_t number = token - sketch->lexemes.tokens;
	bool was_in_leg = rider->saddle->in_leg;

	rider_break_leg(rider);
	while (rider->token == token)
		if (!step_uncached(atlas, rider) || !rider_make_room(rider))
			return false;
	if (!was_in_leg)
		return true;
	if (sketch->leg_count >= SKETCH_MAX_STOPS)
		return false;

	struct bookmark at = bookmark_before(rider, number);

	at.offset +=
		packet_parse((struct bytes){ sketch->lexemes.bytes + at.offset, LEXER_SLACK }).size_bytes;
	at.last_ip = ip_before(rider, number + 1);
	/* The rider is at the next token already. */
	open_leg(rider, at)->start.place ^= path_key(NODE_NONE, path_key_code(rider->place));
	return true;
}

static bool learn_path(const struct atlas *atlas, struct rider *rider)
{
	struct path path;

	if (!find_path(atlas, rider, &path)) {
		rider_break_leg(rider);
		return false;
	}
	if (atlas->trace->graph->nodes[path.nodes[0]].switches_stack)
		return pass_switch(atlas, rider);
	take_stride(rider, stride_table_add(atlas->strides, rider->place, &path));
	return true;
}

/* Before looking further for a stride, it lets the others take a turn. */
bool rider_take_miss(const struct atlas *atlas, struct rider *rider)
{
	struct stride_index index = atlas->strides->index;
	uint32_t key = rider->place;

	if (path_key_code(key) == PATH_ONE_NODE)
		return pass_stop(atlas, rider);
	if (rider->saddle->awaited_key != key && !stride_is_in_row(index, key)) {
		rider->saddle->awaited_key = key;
		__builtin_prefetch(stride_home(index, key + STRIDE_PROBE_BYTES));
		__builtin_prefetch(&atlas->trace->graph->nodes[path_key_node(key)]);
		return true;
	}
	if (!stride_bring_home(index, key))
		return learn_path(atlas, rider);
	take_stride(rider, stride_home(index, key));
	return true;
}

struct rider rider_mount(struct saddle *saddle, struct sketch *sketch)
{
	wipe(saddle->stack, RIDER_STACK_SIZE / 2 + 1);
	saddle->stack_base = 0;
	saddle->sketch = sketch;
	saddle->stop = NULL;
	saddle->in_leg = false;
	saddle->awaited_key = 0;
	return (struct rider){ .place = sketch->lexemes.tokens[0],
			       .token = sketch->lexemes.tokens,
			       .step = sketch->steps,
			       .top = saddle->stack + RIDER_STACK_SIZE / 2,
			       .saddle = saddle };
}
