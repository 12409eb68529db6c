#include "decoder/threads/stack/landing.h"

/* How far a search goes where it may well fail, and be repeated. */
#define NEAR_FRAMES 256
#define MAX_SETJMPS 1024

struct setjmp_site {
	uint64_t ip;
	uint32_t level;
	struct id id; /* of the frame at that level, while it lasts */
};

static struct frame *site_frame(const struct strand *strand, const struct setjmp_site *site)
{
	struct frame *frame = strand_bottom(strand) + site->level;

	return strand->chain.floor + site->level < strand->stack.count && id_equal(&frame->id, &site->id)
		       ? frame
		       : NULL;
}

void landing_expect(struct strand *strand)
{
	if (strand_top(strand) == strand_bottom(strand))
		return;

	const struct frame *caller = strand_top(strand) - 1;

	GArray *sites = strand->setjmps =
		strand->setjmps ?: g_array_new(FALSE, FALSE, sizeof(struct setjmp_site));
	struct setjmp_site site = { strand_top(strand)->return_ip, caller - strand_bottom(strand),
				    caller->id };

	for (uint32_t i = sites->len; i--;) {
		const struct setjmp_site *old = &g_array_index(sites, struct setjmp_site, i);
		const struct frame *frame = site_frame(strand, old);

		if (frame && frame != caller)
			break;
		if (!frame || old->ip == site.ip)
			g_array_remove_index(sites, i);
	}
	if (sites->len == MAX_SETJMPS)
		g_array_remove_index(sites, 0);
	g_array_append_val(sites, site);
}

/* Under recursion it takes the innermost, which is then only a guess. */
static struct frame *find_setjmp(const struct strand *strand, uint64_t ip)
{
	struct frame *found = NULL;

	for (uint32_t i = strand->setjmps ? strand->setjmps->len : 0; i--;) {
		const struct setjmp_site *site = &g_array_index(strand->setjmps, struct setjmp_site, i);
		struct frame *frame = site->ip == ip ? site_frame(strand, site) : NULL;

		if (frame && found) {
			found->inferred = true;
			break;
		}
		found = found ?: frame;
	}
	return found;
}

/* The innermost frame, from `frame` outwards, that returns to `ip` or else is in `function`. */
static struct frame *find(const struct strand *strand, struct frame *frame, uint32_t reach, uint64_t ip,
			  const struct function *function)
{
	for (size_t left = MIN(frame + 1 - strand_bottom(strand), reach); left--; frame--) {
		if (frame->kind != FRAME_FUNCTION && frame->kernel)
			break;
		if (function ? frame->function == function : frame->return_ip == ip && frame->function)
			return frame;
	}
	return NULL;
}

static struct frame *find_function(struct strand *strand, const struct function *function, uint32_t reach)
{
	struct frame *frame = find(strand, strand_top(strand), reach, 0, function);

	if (frame && (frame != strand_top(strand) || reach > NEAR_FRAMES) && frame > strand_bottom(strand) &&
	    find(strand, frame - 1, NEAR_FRAMES, 0, function))
		frame->inferred = strand->chain.doubtful = true;
	return frame;
}

/* The outermost frame that ends, which may be one past the top; or NULL. */
static const struct frame *first_unwound(struct strand *strand, const struct arrival *to, uint32_t reach)
{
	const struct frame *frame = find_setjmp(strand, to->ip);

	if (frame)
		return frame + 1;
	frame = to->ip ? find(strand, strand_top(strand), MIN(reach, NEAR_FRAMES), to->ip, NULL) : NULL;
	if (frame)
		return frame;
	frame = find_function(strand, to->function, reach);
	return frame ? frame + 1 : NULL;
}

bool landing_unwind(struct strand *strand, const struct arrival *to, uint32_t reach)
{
	const struct frame *frame = strand_top(strand) ? first_unwound(strand, to, reach) : NULL;

	if (!frame)
		return false;
	strand_close_from(strand, frame, END_UNWIND);
	if (!strand_top(strand))
		strand_push_outer(strand, frame_inferred(strand, to));
	return true;
}

void landing_settle(struct strand *strand, const struct arrival *to)
{
	const struct frame *top = strand_top(strand);

	if (!to->function)
		return;
	if (!top) {
		strand_push_outer(strand, frame_inferred(strand, to));
	} else if (top->function != to->function && !(to->flags & (TO_STUB | TO_PROBE)) &&
		   !(top->function && (top->function->flags & to->function->flags & FUNCTION_UNBOUNDED))) {
		strand->chain.doubtful |= !ip_is_kernel(to->ip);
		if (!landing_unwind(strand, to, NEAR_FRAMES))
			strand_push(strand, frame_inferred(strand, to));
	}
}
