#include "bundle/quantity.h"
#include "tests/unit/support/scene.h"

static uint64_t random_word(GRand *random)
{
	return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >>
	       g_rand_int_range(random, 0, 3) * 16;
}

/* The formula is the one in the kernel's perf_event.h, which works in 64 bits. */
static void conversion_agrees_with_the_kernel_on_all_64_bits(void **)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 200000; i++) {
		struct tsc_parameters p = {
			g_rand_int(random) | 1, g_rand_int_range(random, 0, 33), random_word(random), 0, 0, 0
		};
		uint64_t tsc = i < 1000 ? UINT64_MAX - i : random_word(random);
		uint64_t quotient = tsc >> p.time_shift, remainder = tsc & ((1ULL << p.time_shift) - 1);

		assert_int_equal(tsc_to_perf_ns(&p, tsc),
				 p.time_zero + quotient * p.time_mult +
					 ((remainder * p.time_mult) >> p.time_shift));
	}
}

static void a_time_converts_to_its_first_tick(void **)
{
	const struct tsc_parameters p = { .time_mult = 827111111,
					  .time_shift = 31,
					  .time_zero = -123456789012ULL };

	for (uint64_t ns = 5000000000; ns < 5000001000; ns++) {
		assert_int_equal(tsc_to_perf_ns(&p, tsc_from_perf_ns(&p, ns)), ns);
		assert_int_equal(tsc_to_perf_ns(&p, tsc_from_perf_ns(&p, ns) - 1), ns - 1);
	}
}

static void a_56_bit_tsc_takes_the_nearest_top_byte(void **)
{
	assert_int_equal(tsc_extend(5, 0x02fffffffffffff0), 0x0300000000000005);
	assert_int_equal(tsc_extend(0xfffffffffffff0, 0x0300000000000005), 0x02fffffffffffff0);
	assert_int_equal(tsc_extend(0xfffffffffffff0, 5), 0xfffffffffffff0);
}

static void a_stepped_wall_clock_reads_right_on_both_sides(void **)
{
	g_autoptr(Scene) scene = scene_with_code("90");
	uint64_t value;

	draft_add_state(scene->draft, &(struct record){ RECORD_CLOCK, 100, .clock = { 5000100 } });
	draft_add_state(scene->draft, &(struct record){ RECORD_CLOCK, 900, .clock = { 9000900 } });

	const struct timebase *timebase = &scene_open(scene)->timebase;

	assert_true(timebase_wall_ns(timebase, 50, &value) && value == 5000050);
	assert_true(timebase_wall_ns(timebase, 1000, &value) && value == 9001000);
	assert_true(timebase_tsc_of_wall(timebase, 5000500, &value) && value == 500);
	assert_true(timebase_tsc_of_wall(timebase, 7000000, &value) && value == 900);
	assert_true(timebase_tsc_of_wall(timebase, 9002000, &value) && value == 2000);
}

static void times_that_would_go_back_are_counted(void **)
{
	g_autoptr(Scene) scene = scene_with_code("75fe 0f05");

	scene_emit(scene, "psb tsc=100 tma=25,0 cbr=10 mode=64 fup=1000 psbend cyc=50 tnt=T mtc=26 tnt=T "
			  "tsc=103 tnt=N pgd");
	scene_expect(scene, "@7 1000 1000 1000 1002");
	assert_int_equal(scene->statistics.time_corrections, 2);
}

static void a_stall_goes_to_the_code_after_the_last_packet(void **)
{
	g_autoptr(Scene) scene = scene_with_code("ffe0 f3a4 0f05"); /* jmp *rax; rep movsb; syscall */
	struct flow flow = {};
	struct unit unit;

	scene_emit(scene, "psb tsc=100 tma=25,0 mode=64 fup=1000 psbend tip=1002 mtc=26 mtc=27 mtc=99 pgd");

	g_autoptr(Decoder) decoder = decoder_new(scene_open(scene));

	assert_true(unit_named(scene->trace, 0, 0, &unit));
	decoder_run(decoder, &unit, ENGINE_WALKER, &flow);

	struct pace pace = pace_over(&flow, flow.spans);

	assert_int_equal(pace_tsc(&pace, 1), 26 * SCENE_CTC_RATIO);
	assert_in_range(pace_tsc(&pace, 2), 99 * SCENE_CTC_RATIO, 100 * SCENE_CTC_RATIO);
	flow_clear(&flow);
}

static void quantities_are_read_as_people_type_them(void **)
{
	static const char *const not_durations[] = { "",       "5",    "ms",   "-1s",
						     "1.2.3s", "1e3s", "1,5s", "99999999999h" };
	uint64_t value;

	assert_true(!duration_parse("0.123456789s", &value) && value == 123456789);
	assert_true(!duration_parse(" 1.5 MS ", &value) && value == 1500000);
	assert_true(!duration_parse("0", &value) && value == 0);
	assert_true(!size_parse("1.5g", &value) && value == 3ULL << 29);
	assert_true(!size_parse("64 KiB", &value) && value == 65536);
	for (size_t i = 0; i < G_N_ELEMENTS(not_durations); i++) {
		struct error *err = duration_parse(not_durations[i], &value);

		assert_non_null(err);
		error_free(err);
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(conversion_agrees_with_the_kernel_on_all_64_bits),
		cmocka_unit_test(a_time_converts_to_its_first_tick),
		cmocka_unit_test(a_56_bit_tsc_takes_the_nearest_top_byte),
		cmocka_unit_test(a_stepped_wall_clock_reads_right_on_both_sides),
		cmocka_unit_test(times_that_would_go_back_are_counted),
		cmocka_unit_test(a_stall_goes_to_the_code_after_the_last_packet),
		cmocka_unit_test(quantities_are_read_as_people_type_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
