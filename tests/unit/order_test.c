/* Which of two instructions came first. MTC n reads 4n ticks. */
#include "decoder/analysis/order.h"

#include "tests/unit/support/scene.h"

#define START "psb tsc=100 tma=25,0 mode=64 psbend "

/* Lane 0 runs two instructions between 104 and 108. Lane 1 does so too, and again between 116 and 120. */
static Scene *two_lanes(void)
{
	Scene *scene = scene_with_code("90 0f05");

	scene_emit(scene, START "mtc=26 pge=1000 pgd mtc=27 mtc=28 mtc=29 mtc=30");
	scene->lane = 1;
	scene_run(scene, 0, 8);
	scene_map(scene, 8, 0, 0x1000, "90 0f05");
	scene_emit(scene, START "mtc=26 pge=1000 pgd mtc=27 mtc=28 mtc=29 pge=1000 pgd mtc=30");
	scene_open(scene);
	return scene;
}

static enum order order_between(const Scene *scene, const char *a, const char *b)
{
	const char *ids[] = { a, b };
	struct moment moments[2];

	for (size_t i = 0; i < 2; i++) {
		assert_null(id_parse(ids[i], &moments[i].id));
		assert_null(id_resolve(scene->trace, &moments[i].id, &moments[i].at));
	}
	return order_of(&moments[0], &moments[1]);
}

static void two_cpus_between_the_same_ticks_are_unordered(void **)
{
	g_autoptr(Scene) scene = two_lanes();

	assert_int_equal(order_between(scene, "0.0.0", "1.0.1"), ORDER_UNORDERED);
	assert_int_equal(order_between(scene, "1.0.0", "0.0.1"), ORDER_UNORDERED);
}

static void two_cpus_with_ticks_between_them_are_in_order(void **)
{
	g_autoptr(Scene) scene = two_lanes();

	assert_int_equal(order_between(scene, "0.0.1", "1.0.2"), ORDER_BEFORE);
	assert_int_equal(order_between(scene, "1.0.2", "0.0.1"), ORDER_AFTER);
}

static void one_cpu_is_in_order_between_the_same_ticks(void **)
{
	g_autoptr(Scene) scene = two_lanes();

	assert_int_equal(order_between(scene, "0.0.0", "0.0.1"), ORDER_BEFORE);
	assert_int_equal(order_between(scene, "0.0.1", "0.0.0"), ORDER_AFTER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_cpus_between_the_same_ticks_are_unordered),
		cmocka_unit_test(two_cpus_with_ticks_between_them_are_in_order),
		cmocka_unit_test(one_cpu_is_in_order_between_the_same_ticks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
