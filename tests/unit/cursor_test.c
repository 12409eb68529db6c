/* The cursor's order, and its moves where many items share a time. MTC n reads 4n ticks. */
#include "tests/unit/support/scene.h"

#include <inttypes.h>

#include "decoder/threads/item.h"

#define START "psb tsc=100 tma=25,0 mode=64 psbend "
/* 1000 nop; 1001 nop; 1002 jne 1000; 1004 syscall */
#define LOOP "90 90 75fc 0f05"

typedef struct {
	Scene *scene;
	Workers *workers;
	Cursor *cursor;
} Reading;

static void reading_clear(Reading *reading)
{
	cursor_free(reading->cursor);
	workers_free(reading->workers);
	scene_free(reading->scene);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static Reading reading_of(Scene *scene, enum cursor_filter filter)
{
	Trace *trace = scene_open(scene);
	struct selection selection = selection_all(trace);
	Workers *workers = workers_new(trace, 2, NULL);

	return (Reading){ scene, workers, cursor_new(workers, &selection, filter) };
}

static void run_on(Scene *scene, uint32_t lane, int32_t tid, const char *code)
{
	scene->lane = lane;
	scene_run(scene, 0, tid);
	scene_map(scene, tid, 0, 0x1000, code);
}

/* Leaves out the gaps before the first PSB and after the last packet. */
static void expect_words(const Reading *reading, const char *expected)
{
	g_autoptr(GString) words = g_string_new(NULL);

	for (const struct item *item; (item = cursor_step(reading->cursor, FORWARDS));) {
		if (item->kind == ITEM_INSN) {
			g_string_append_printf(words, "%u:%" PRIx64 " ", item->flow->unit.lane, item->ip);
			continue;
		}

		struct event event = item_event(reading->scene->trace, item, 0);

		if (event.type != EVENT_GAP)
			g_string_append_printf(words, event.changes_cpu ? "[%s from %u] " : "[%s] ",
					       event.name, event.from_lane);
	}
	assert_string_equal(g_strchomp(words->str), expected);
}

static void lanes_are_merged_by_time_and_then_by_number(void **)
{
	Scene *scene = scene_new();

	for (uint32_t lane = 0; lane < 3; lane++) {
		int first = lane == 1 ? 26 : 30;

		run_on(scene, lane, 7 + lane, "90 0f05");
		scene_emit(scene, START "mtc=%d pge=1000 pgd mtc=%d mtc=40 mtc=41", first, first + 1);
	}

	g_auto(Reading) reading = reading_of(scene, CURSOR_INSNS_AND_GAPS);

	expect_words(&reading, "1:1000 1:1001 0:1000 2:1000 0:1001 2:1001");
}

static void a_thread_that_moves_changes_cpu(void **)
{
	Scene *scene = scene_new();

	run_on(scene, 0, 7, "f3480faee0 0f05");
	scene_switch(scene, 114, 7, TID_IDLE);
	scene_emit(scene, START "mtc=26 pge=1005 pgd mtc=27 mtc=28 mtc=29 mtc=40 mtc=41");
	scene->lane = 1;
	scene_run(scene, 0, TID_IDLE);
	scene_switch(scene, 122, TID_IDLE, 7);
	scene_emit(scene, START "mtc=31 mtc=32 pge=1000 ptw+=2a fup=1000 pgd mtc=33 mtc=40 mtc=41");

	g_auto(Reading) reading = reading_of(scene, CURSOR_ALL);

	expect_words(&reading, "[resume] 0:1005 [pause] [switch] [cpu change from 0] [resume] 1:1000 "
			       "[ptwrite] 1:1005 [pause]");
}

/* Far more instructions than ticks, on three lanes, with chunks that end and begin at one time. */
static Scene *crowded_scene(bool timed)
{
	Scene *scene = scene_new();

	scene->manifest->timed = timed;
	for (uint32_t lane = 0; lane < 3; lane++) {
		run_on(scene, lane, 7 + lane, LOOP);
		for (int tsc = 100; tsc < 112; tsc += 4) {
			if (timed)
				scene_emit(scene, "psb tsc=%d tma=%d,0 mode=64 psbend", tsc, tsc / 4);
			else
				scene_emit(scene, "psb mode=64 psbend");
			scene_emit(scene,
				   "pge=1000 tnt=TTTTT tnt=TTN pgd pge=1000 tnt=TT ovf pge=1001 tnt=N pgd");
			cutter_flush(draft_cutter(scene->draft, lane), timed ? tsc + 4 : 0);
		}
	}
	if (!timed)
		scene->manifest->end_tsc = 0;
	return scene;
}

struct seen {
	struct id id;
	uint64_t tsc, ip;
};

static struct seen seen_of(const Reading *reading, const struct item *item)
{
	return (struct seen){ item_id(reading->scene->trace, item), item->tsc,
			      item->kind == ITEM_INSN ? item->ip : 0 };
}

static void expect_at(const Reading *reading, const GArray *all, int index, const struct item *item)
{
	if (index < 0 || index >= (int)all->len) {
		assert_null(item);
		return;
	}
	assert_non_null(item);

	struct seen seen = seen_of(reading, item), wanted = g_array_index(all, struct seen, index);

	assert_true(id_equal(&seen.id, &wanted.id));
	assert_int_equal(seen.tsc, wanted.tsc);
	assert_int_equal(seen.ip, wanted.ip);
}

static int index_at_time(const GArray *all, uint64_t tsc, enum direction direction)
{
	int index = 0;

	while (index < (int)all->len &&
	       g_array_index(all, struct seen, index).tsc < tsc + (direction == BACKWARDS))
		index++;
	return index - (direction == BACKWARDS);
}

/* Any mix of moves must agree with one pass from the start. */
static void wander(bool timed)
{
	g_auto(Reading) reading = reading_of(crowded_scene(timed), CURSOR_ALL);
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct seen));
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const struct item *item;

	while ((item = cursor_step(reading.cursor, FORWARDS)))
		g_array_append_vals(all, (struct seen[]){ seen_of(&reading, item) }, 1);
	assert_true(all->len > 9 * 30);
	for (int round = 0, index = all->len; round < 3000; round++) {
		enum direction direction = g_rand_boolean(random) ? FORWARDS : BACKWARDS;
		uint64_t tsc = timed ? g_rand_int_range(random, 98, 116) : g_rand_boolean(random);

		if (round % 5 == 3) {
			index = index_at_time(all, tsc, direction);
			expect_at(&reading, all, index, cursor_seek_time(reading.cursor, tsc, direction));
		} else if (round % 5 == 4) {
			index = g_rand_int_range(random, 0, all->len);
			assert_null(cursor_seek_id(reading.cursor, &g_array_index(all, struct seen, index).id,
						   direction, &item));
			expect_at(&reading, all, index, item);
		}
		for (int steps = g_rand_int_range(random, 0, 40); steps; steps--) {
			index = CLAMP(index + direction, -1, (int)all->len);
			expect_at(&reading, all, index, cursor_step(reading.cursor, direction));
		}
	}
}

static void every_way_to_an_item_finds_the_same_order(void **)
{
	wander(true);
}

static void a_trace_without_time_has_an_order_too(void **)
{
	wander(false);
}

static void count_unit(void *count, const struct flow *)
{
	++*(int *)count;
}

static void the_end_of_a_thread_comes_without_decoding_the_rest(void **)
{
	enum {
		CHUNKS = 200,
		TICKS = 100,
		INSNS_PER_CHUNK = 19
	};
	g_autoptr(Scene) scene = scene_with_code(LOOP);
	int units = 0;

	scene_map(scene, 8, 0, 0x1000, LOOP);
	scene_switch(scene, CHUNKS / 2 * TICKS - TICKS / 2, SCENE_PID, 8);
	for (int tsc = TICKS; tsc < CHUNKS * TICKS; tsc += TICKS) {
		scene_emit(scene, "psb tsc=%d mode=64 psbend pge=1000 tnt=TTTTTN pgd tsc=%d", tsc, tsc + 1);
		cutter_flush(draft_cutter(scene->draft, 0), tsc + TICKS);
	}

	Trace *trace = scene_open(scene);
	struct selection selection = selection_all(trace);

	selection.thread = tasks_find(trace->tasks, 0, SCENE_PID, SCENE_PID, TICKS);

	g_autoptr(Workers) workers = workers_new(trace, 1, NULL);
	g_autoptr(Cursor) cursor = cursor_new(workers, &selection, CURSOR_INSNS_AND_GAPS);

	workers_report_to(workers, (struct progress){ count_unit, &units });
	assert_int_equal(cursor_step(cursor, BACKWARDS)->tsc / TICKS, CHUNKS / 2 - 1);
	for (int i = 1; i < 100; i++)
		assert_int_equal(cursor_step(cursor, BACKWARDS)->kind, ITEM_INSN);
	assert_in_range(units, 100 / INSNS_PER_CHUNK, 100 / INSNS_PER_CHUNK + 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lanes_are_merged_by_time_and_then_by_number),
		cmocka_unit_test(a_thread_that_moves_changes_cpu),
		cmocka_unit_test(every_way_to_an_item_finds_the_same_order),
		cmocka_unit_test(a_trace_without_time_has_an_order_too),
		cmocka_unit_test(the_end_of_a_thread_comes_without_decoding_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
