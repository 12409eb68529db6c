#include "decoder/formats/export/flames.h"

#include "decoder/flow/pages.h"

#define SHORTCUT_BITS 16
#define MAX_VISITS 128
#define BLOCK_FLAMES 1024
/* A flame with fewer callees finds them in its list. */
#define WIDE 6

/* A flame that was reached lately. It has at most one. */
struct shortcut {
	const struct flame *caller;
	struct flame *flame;
	uintptr_t key;
};

/* A call whose flame is still to be looked up. One at a time, lookups would mostly wait for memory. */
struct visit {
	struct weight weight;
	const struct weight *caller;
	struct shortcut *shortcut;
	const struct function *function;
	enum frame_kind kind;
	bool kernel;
};

struct Flames {
	Captions *captions;
	bool weigh_insns;
	uint64_t max_stacks, prune_at;
	size_t count; /* of the flames that have a caller */
	GHashTable *index; /* the callees of wide flames, by their caller and name */
	GPtrArray *blocks; /* that flames are taken from */
	struct flame *unused; /* a list */
	struct flame *root;
	GHashTable *sprouts;
	const struct caption *folded_name;
	struct stack *visitor; /* whose calls the visits are */
	size_t visit_count;
	struct visit visits[MAX_VISITS];
	struct shortcut shortcuts[1U << SHORTCUT_BITS];
};

/* A thread's calls since its last `root` frame. Their callers may yet be found, so they hang from nothing. */
struct sprout {
	const struct stack *stack; /* NULL while none of its frames is open */
	struct flame *top;
	uint64_t named_tsc; /* they go under the name that the thread had then */
};

static uint64_t place_hash(uint64_t caller, uint64_t callee)
{
	return (((caller >> 32 | caller << 32) ^ callee) * 0x9e3779b97f4a7c15ULL);
}

static guint flame_hash(const void *data)
{
	const struct flame *flame = data;

	return place_hash((uintptr_t)flame->caller, (uintptr_t)flame->name) >> 32;
}

static gboolean flame_equal(const void *left, const void *right)
{
	const struct flame *a = left, *b = right;

	return a->caller == b->caller && a->name == b->name;
}

static uintptr_t key_of(const struct function *function, enum frame_kind kind)
{
	return (uintptr_t)function + kind;
}

static void forget_shortcut(Flames *flames, const struct flame *flame)
{
	struct shortcut *shortcut = &flames->shortcuts[flame->shortcut];

	if (shortcut->flame == flame)
		*shortcut = (struct shortcut){};
}

static struct flame *find(const Flames *flames, struct flame *caller, const struct caption *name)
{
	struct flame *callee = caller->callees;

	if (caller->width == WIDE)
		return g_hash_table_lookup(flames->index, &(struct flame){ .caller = caller, .name = name });
	while (callee && callee->name != name)
		callee = callee->next;
	return callee;
}

static struct flame *attach(Flames *flames, struct flame *caller, struct flame *flame)
{
	flame->caller = caller;
	flame->next = caller->callees;
	caller->callees = flame;
	flames->count++;
	if (caller->width == WIDE)
		g_hash_table_add(flames->index, flame);
	else if (++caller->width == WIDE)
		for (struct flame *callee = flame; callee; callee = callee->next)
			g_hash_table_add(flames->index, callee);
	return flame;
}

/* The caller's list is left to whoever calls this. */
static void detach(Flames *flames, struct flame *flame)
{
	forget_shortcut(flames, flame);
	flames->count--;
	if (flame->caller->width == WIDE)
		g_hash_table_remove(flames->index, flame);
}

static void flame_free(Flames *flames, struct flame *flame)
{
	flame->next = flames->unused;
	flames->unused = flame;
}

static struct flame *flame_new(Flames *flames, const struct caption *name, bool kernel)
{
	if (!flames->unused) {
		struct flame *block = g_aligned_alloc(BLOCK_FLAMES, sizeof(*block), 64);

		g_ptr_array_add(flames->blocks, block);
		for (size_t i = BLOCK_FLAMES; i--;)
			flame_free(flames, &block[i]);
	}

	struct flame *flame = flames->unused;

	flames->unused = flame->next;
	*flame = (struct flame){ .weight.flame = flame, .name = name, .kernel = kernel };
	return flame;
}

static struct flame *callee_of(Flames *flames, struct flame *caller, const struct caption *name, bool kernel)
{
	return find(flames, caller, name) ?: attach(flames, caller, flame_new(flames, name, kernel));
}

/* Appends all that lies under `top`, callers first. Stacks are too deep for recursion. */
static void list_under(const struct flame *top, GPtrArray *out)
{
	for (size_t next = out->len; top; top = next < out->len ? out->pdata[next++] : NULL)
		for (struct flame *callee = top->callees; callee; callee = callee->next)
			g_ptr_array_add(out, callee);
}

static void free_under(Flames *flames, struct flame *top)
{
	g_autoptr(GPtrArray) doomed = g_ptr_array_new();

	list_under(top, doomed);
	for (size_t i = doomed->len; i--;) {
		detach(flames, doomed->pdata[i]);
		flame_free(flames, doomed->pdata[i]);
	}
	top->callees = NULL;
}

Flames *flames_new(Captions *captions, uint64_t max_stacks, bool weigh_insns)
{
	Flames *flames = pages_reserve(sizeof(*flames));

	flames->captions = captions;
	flames->weigh_insns = weigh_insns;
	flames->max_stacks = max_stacks;
	flames->prune_at = 2 * max_stacks;
	flames->index = g_hash_table_new(flame_hash, flame_equal);
	flames->blocks = g_ptr_array_new_with_free_func(g_aligned_free);
	flames->root = flame_new(flames, NULL, false);
	flames->sprouts = g_hash_table_new(NULL, NULL);
	flames->folded_name = caption_of(captions, "[folded]");
	return flames;
}

void flames_free(Flames *flames)
{
	if (!flames)
		return;
	g_hash_table_unref(flames->index);
	g_hash_table_unref(flames->sprouts);
	g_ptr_array_unref(flames->blocks);
	pages_release(flames, sizeof(*flames));
}

/* Moves the weight and the callees of `from`, which is detached, to `to`, and frees it. */
static void absorb(Flames *flames, struct flame *to, struct flame *from)
{
	g_autoptr(GPtrArray) work = g_ptr_array_new();

	/* A detached flame's `caller` says where it is to go. */
	for (from->caller = to; from;
	     from = work->len ? g_ptr_array_steal_index(work, work->len - 1) : NULL) {
		to = from->caller;
		to->weight.self += from->weight.self;
		for (struct flame *callee = from->callees, *next; callee; callee = next) {
			next = callee->next;
			detach(flames, callee);
			callee->caller = find(flames, to, callee->name);
			if (callee->caller)
				g_ptr_array_add(work, callee);
			else
				attach(flames, to, callee);
		}
		flame_free(flames, from);
	}
}

/* Every flame under the tops, callers first, with its total. */
static GPtrArray *weigh(Flames *flames, const GList *tops)
{
	GPtrArray *list = g_ptr_array_sized_new(flames->count);

	for (; tops; tops = tops->next)
		list_under(tops->data, list);
	for (size_t i = 0; i < list->len; i++)
		((struct flame *)list->pdata[i])->total = 0;
	for (size_t i = list->len; i-- > 0;) {
		struct flame *flame = list->pdata[i];

		flame->total += flame->weight.self;
		flame->caller->total += flame->total;
	}
	return list;
}

static int weight_compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a < b) - (a > b);
}

static void fold_callees(Flames *flames, struct flame *caller, uint64_t floor)
{
	uint64_t folded = 0;

	for (struct flame **link = &caller->callees, *callee; (callee = *link);) {
		if (callee->total > floor || callee->open || callee->name == flames->folded_name) {
			callee->open = false;
			link = &callee->next;
			continue;
		}
		folded += callee->total;
		*link = callee->next;
		free_under(flames, callee);
		detach(flames, callee);
		flame_free(flames, callee);
	}
	if (folded)
		callee_of(flames, caller, flames->folded_name, caller->kernel)->weight.self += folded;
}

static void fold_tree(Flames *flames, struct flame *top, uint64_t floor)
{
	g_autoptr(GPtrArray) work = g_ptr_array_new();

	for (; top; top = work->len ? g_ptr_array_steal_index(work, work->len - 1) : NULL) {
		fold_callees(flames, top, floor);
		for (struct flame *callee = top->callees; callee; callee = callee->next)
			g_ptr_array_add(work, callee);
	}
}

/* The total of the heaviest flame that is not among the first `count`. */
static uint64_t floor_for(Flames *flames, const GList *tops, size_t count)
{
	g_autoptr(GPtrArray) list = weigh(flames, tops);
	g_autofree uint64_t *totals = g_new(uint64_t, list->len);

	for (size_t i = 0; i < list->len; i++)
		totals[i] = ((struct flame *)list->pdata[i])->total;
	qsort(totals, list->len, sizeof(*totals), weight_compare);
	return totals[count];
}

/* The frame that is just opening has no flame yet. */
static void mark_open(const struct stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->count && stack->frames[i].user.pointer; i++)
		((struct weight *)stack->frames[i].user.pointer)->flame->open = true;
}

/* Each flame that stays may get a "[folded]", so half of the limit stay. */
static void prune(Flames *flames)
{
	g_autoptr(GList) tops = g_hash_table_get_keys(flames->sprouts);

	for (GList *top = tops; top; top = top->next) {
		const struct sprout *sprout = top->data;

		mark_open(sprout->stack);
		top->data = sprout->top;
	}
	tops = g_list_prepend(tops, flames->root);

	uint64_t floor = floor_for(flames, tops, flames->max_stacks / 2);

	for (GList *top = tops; top; top = top->next)
		fold_tree(flames, top->data, floor);
	flames->prune_at = 2 * MAX(flames->max_stacks, flames->count + g_list_length(tops));
}

static void plant(Flames *flames, const struct thread *thread, struct sprout *sprout)
{
	const struct caption *name = caption_of_thread(flames->captions, thread, sprout->named_tsc);

	absorb(flames, callee_of(flames, flames->root, name, false), sprout->top);
}

static struct flame *open_outermost(Flames *flames, struct stack *stack, const struct frame *frame)
{
	struct sprout *sprout = stack->user;

	if (!sprout) {
		g_hash_table_add(flames->sprouts, stack->user = sprout = g_new0(struct sprout, 1));
		sprout->top = flame_new(flames, NULL, false);
	} else if (frame->root) {
		plant(flames, stack->thread, sprout);
		sprout->top = flame_new(flames, NULL, false);
	} else if (frame->outer) {
		struct flame *found = sprout->top;

		found->name = caption_of_frame(flames->captions, frame);
		found->kernel = frame->kernel;
		attach(flames, sprout->top = flame_new(flames, NULL, false), found);
	}
	sprout->stack = stack;
	return sprout->top;
}

static G_GNUC_NO_INLINE void find_anew(Flames *flames, struct flame *caller, const struct visit *visit)
{
	const struct frame frame = { .function = visit->function, .kind = visit->kind };
	struct flame *flame =
		callee_of(flames, caller, caption_of_frame(flames->captions, &frame), visit->kernel);

	forget_shortcut(flames, flame);
	flame->shortcut = visit->shortcut - flames->shortcuts;
	*visit->shortcut = (struct shortcut){ caller, flame, key_of(visit->function, visit->kind) };
}

static void look_up(Flames *flames, struct visit *visit)
{
	struct flame *caller = visit->caller->flame;
	const struct shortcut *shortcut = visit->shortcut;

	if (G_UNLIKELY(shortcut->caller != caller || shortcut->key != key_of(visit->function, visit->kind)))
		find_anew(flames, caller, visit);
	visit->weight.flame = shortcut->flame;
	__builtin_prefetch(&shortcut->flame->weight, 1);
}

/* Those of its frames that are still open go on with their flames' own weights. */
static void release_visitor(struct stack *stack)
{
	for (struct frame *frame = stack->frames + stack->count; frame-- > stack->frames;) {
		struct weight *weight = frame->user.pointer;

		if (weight && weight == &weight->flame->weight)
			break;
		frame->user.pointer = weight ? &weight->flame->weight : NULL;
	}
}

static G_GNUC_NO_INLINE void settle_visits(Flames *flames)
{
	struct visit *end = flames->visits + flames->visit_count;

	if (!flames->visit_count)
		return;
	for (struct visit *visit = flames->visits; visit < end; visit++)
		look_up(flames, visit);
	for (const struct visit *visit = flames->visits; visit < end; visit++)
		visit->weight.flame->weight.self += visit->weight.self;
	release_visitor(flames->visitor);
	flames->visit_count = 0;
	if (flames->count >= flames->prune_at)
		prune(flames);
}

/* A frame's number is a hash of its whole stack, so its shortcut is known before its caller's flame is. */
void flames_open(Flames *flames, struct stack *stack, struct frame *frame)
{
	bool nested = frame != stack->frames;

	if (G_UNLIKELY(flames->visit_count == MAX_VISITS || flames->visitor != stack))
		settle_visits(flames);
	flames->visitor = stack;

	const struct weight *caller =
		G_LIKELY(nested) ? frame[-1].user.pointer : &open_outermost(flames, stack, frame)->weight;
	uint64_t hash = place_hash(G_LIKELY(nested) ? frame[-1].user.number : (uintptr_t)caller,
				   key_of(frame->function, frame->kind));
	struct visit *visit = &flames->visits[flames->visit_count++];

	*visit = (struct visit){ .caller = caller,
				 .shortcut = &flames->shortcuts[hash >> (64 - SHORTCUT_BITS)],
				 .function = frame->function,
				 .kind = frame->kind,
				 .kernel = frame->kernel };
	__builtin_prefetch(visit->shortcut);
	frame->user.number = hash;
	frame->user.pointer = &visit->weight;
}

void flames_close(Flames *flames, struct stack *stack, const struct frame *frame)
{
	struct weight *weight = frame->user.pointer;

	weight->self += flames->weigh_insns ? frame->self_insns : frame->self_ticks;
	if (G_LIKELY(frame != stack->frames))
		return;
	settle_visits(flames);

	struct sprout *sprout = stack->user;

	sprout->stack = NULL;
	/* An exec unwinds the old program's frames, under the new program's name. */
	sprout->named_tsc = frame->end == END_UNWIND ? frame->start_tsc : frame->end_tsc;
}

void flames_finish_thread(Flames *flames, struct stack *stack)
{
	if (!stack->user)
		return;
	plant(flames, stack->thread, stack->user);
	g_hash_table_remove(flames->sprouts, stack->user);
	g_free(stack->user);
}

static void flatten(Flames *flames, struct flame *top)
{
	g_autoptr(GPtrArray) under = g_ptr_array_new();
	struct flame *deeper = flame_new(flames, caption_of(flames->captions, "[deeper]"), top->kernel);

	list_under(top, under);
	for (size_t i = 0; i < under->len; i++) {
		const struct flame *flame = under->pdata[i];

		callee_of(flames, deeper, flame->name, flame->kernel)->weight.self += flame->weight.self;
	}
	free_under(flames, top);
	attach(flames, top, deeper);
}

static int name_compare(const void *a, const void *b)
{
	return strcmp((*(const struct flame *const *)a)->name->text,
		      (*(const struct flame *const *)b)->name->text);
}

static void sort_callees(struct flame *flame, GPtrArray *scratch)
{
	g_ptr_array_set_size(scratch, 0);
	for (; flame->callees; flame->callees = flame->callees->next)
		g_ptr_array_add(scratch, flame->callees);
	g_ptr_array_sort(scratch, name_compare);
	for (size_t i = scratch->len; i-- > 0; flame->callees = scratch->pdata[i])
		((struct flame *)scratch->pdata[i])->next = flame->callees;
}

/* The threads' names are at depth 0. */
static void finish_flame(Flames *flames, struct flame *flame, int depth, GPtrArray *scratch,
			 struct flame_graph *graph)
{
	if (depth == FLAMES_MAX_DEPTH && flame->callees) {
		flatten(flames, flame);
		graph->too_deep = true;
	}
	if (flame->callees && flame->callees->next)
		sort_callees(flame, scratch);
	if (flame->name == flames->folded_name)
		graph->folded += flame->weight.self;
	flame->total = flame->weight.self;
	for (struct flame *callee = flame->callees; callee; callee = callee->next) {
		finish_flame(flames, callee, depth + 1, scratch, graph);
		flame->total += callee->total;
	}
}

struct flame_graph flames_finish(Flames *flames)
{
	g_autoptr(GPtrArray) scratch = g_ptr_array_new();
	struct flame_graph graph = { .root = flames->root };

	if (flames->count > flames->max_stacks)
		prune(flames);
	finish_flame(flames, flames->root, -1, scratch, &graph);
	return graph;
}
