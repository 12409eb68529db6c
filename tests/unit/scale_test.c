/* What keeps seeking and memory independent of a bundle's length. */
#include "tests/unit/support/scene.h"

#include "decoder/schedule/shelf.h"

static GArray *array_of(size_t size_bytes)
{
	return g_array_set_size(g_array_new(FALSE, TRUE, 1), size_bytes);
}

static size_t taken_bytes(Shelf *shelf, const void *key)
{
	g_autoptr(GArray) array = shelf_take(shelf, key);

	return array ? array->len : 0;
}

static void a_full_shelf_drops_the_oldest(void **state G_GNUC_UNUSED)
{
	g_autoptr(Shelf) shelf = shelf_new(25000);
	char keys[4];

	for (size_t i = 0; i < 3; i++)
		shelf_put(shelf, &keys[i], array_of(10000 + i));
	assert_int_equal(taken_bytes(shelf, &keys[0]), 0);
	assert_int_equal(taken_bytes(shelf, &keys[2]), 10002);
	assert_int_equal(taken_bytes(shelf, &keys[2]), 0);
	shelf_put(shelf, &keys[3], array_of(10003));
	assert_int_equal(taken_bytes(shelf, &keys[1]), 10001);

	shelf_put(shelf, &keys[0], array_of(30000));
	assert_int_equal(taken_bytes(shelf, &keys[3]), 0);
	assert_int_equal(taken_bytes(shelf, &keys[0]), 30000);
}

enum {
	SWITCHING_LANES = 4,
	TURNS = 40000,
	TURN_TICKS = 10,
};

static int32_t turn_tid(uint32_t lane, size_t turn)
{
	return (int32_t)(1 + lane * 100 + turn % 97);
}

/* The pages of this schedule are more than the decoder keeps, and are asked for in no order. */
static void owners_are_right_after_their_pages_were_dropped(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new();
	g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(struct slice));

	scene->manifest->end_tsc = (uint64_t)TURNS * TURN_TICKS;
	for (scene->lane = 0; scene->lane < SWITCHING_LANES; scene->lane++)
		for (size_t turn = 1; turn < TURNS; turn++)
			scene_switch(scene, turn * TURN_TICKS, turn_tid(scene->lane, turn - 1),
				     turn_tid(scene->lane, turn));

	Trace *trace = scene_open(scene);

	for (size_t i = 0; i < 500; i++) {
		uint32_t lane = i % SWITCHING_LANES;
		size_t turn = 1 + i * 7919 % (TURNS - 1);
		uint64_t tsc = turn * TURN_TICKS + 1;

		schedule_slices(trace->schedule, lane, tsc, tsc, slices);

		const struct slice *slice = &g_array_index(slices, struct slice, slices_find(slices, tsc));

		assert_int_equal(slice->start_tsc, turn * TURN_TICKS);
		assert_int_equal(thread_identity(slice->thread, tsc)->tid, turn_tid(lane, turn));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_shelf_drops_the_oldest),
		cmocka_unit_test(owners_are_right_after_their_pages_were_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
