/* Whose instructions they are, and which code they ran. MTC n reads 4n ticks. */
#include "decoder/analysis/activity.h"
#include "tests/unit/support/scene.h"

#define START "psb tsc=100 tma=25,0 mode=64 psbend "
#define K "ffffffff8100"

/* Threads 7 and 8 have different code at one address. */
static Scene *two_threads(void)
{
	Scene *scene = scene_with_code("90 0f05");

	scene_map(scene, 8, 0, 0x1000, "6690 0f05");
	return scene;
}

/* k0 call k7; k5 jmp *rax; k7 is __switch_to_asm: ret; k8 sysret */
static Scene *two_threads_and_kernel(void)
{
	Scene *scene = two_threads();

	scene->manifest->traces_kernel = true;
	scene->manifest->stack_switch_ip = 0xffffffff81000007;
	scene_map(scene, PID_KERNEL, 0, 0xffffffff81000000, "e802000000 ffe0 c3 480f07");
	return scene;
}

static void each_run_goes_to_the_thread_that_had_the_cpu(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene_switch(scene, 110, 7, 8);
	scene_switch(scene, 118, 8, 7);
	scene_emit(scene,
		   START "pge=1000 pgd mtc=26 mtc=27 mtc=28 pge=1000 pgd mtc=29 mtc=30 pge=1000 pgd mtc=31");
	scene_expect(scene, "@7 1000 1001 @8 1000 1002 @7 1000 1001");
}

static void a_run_that_fits_two_owners_is_a_gap_in_both(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene_switch(scene, 106, 7, 8);
	scene_emit(scene, START "mtc=26 pge=1000 pgd mtc=27 pge=1000 pgd mtc=28");
	scene_expect(scene, "@7 [owner unknown] @8 [owner unknown] 1000 1002");
}

/* Both overflows end at MTC 70 of its turn, and thread 8 has run from period 150 on. */
static void an_overflow_that_may_hide_a_turn_of_the_mtc_leaves_time_open(void **)
{
	g_autoptr(Scene) brief = two_threads();
	g_autoptr(Scene) lasting = two_threads();
	const char *packets = START "mtc=26 ovf mtc=70 pge=1000 pgd mtc=71 psb tsc=%d mode=64 psbend";

	scene_switch(brief, 600, 7, 8);
	scene_emit(brief, packets, 4 * 72);
	scene_expect(brief, "@7 [overflow] 1000 1001");
	scene_switch(lasting, 600, 7, 8);
	scene_emit(lasting, packets, 4 * (256 + 72));
	scene_expect(lasting, "@7 [overflow] [owner unknown] @8 [owner unknown]");
}

static void a_run_that_outlasts_the_doubt_has_its_owner(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene_switch(scene, 106, 7, 8);
	scene_emit(scene, START "mtc=26 pge=1000 mtc=27 pgd");
	scene_expect(scene, "@8 1000 1002");
}

static void the_idle_thread_runs_no_user_code(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene_switch(scene, 50, 7, TID_IDLE);
	scene_switch(scene, 106, TID_IDLE, 8);
	scene_emit(scene, START "mtc=26 pge=1000 pgd mtc=27");
	scene_expect(scene, "@8 1000 1002");
}

static void a_break_in_the_chain_of_switches_leaves_the_owner_unknown(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene_switch(scene, 500, 9, 8);
	scene_emit(scene, START "pge=1000 pgd mtc=26 tsc=600 pge=1000 pgd");
	scene_expect(scene, "[owner unknown] @9 [owner unknown] @8 1000 1002");
}

static void a_thread_that_loses_a_turn_has_a_gap_when_it_alone_is_selected(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene_switch(scene, 110, 7, 8);
	scene_switch(scene, 500, 9, 7);
	scene_emit(scene, START "pge=1000 pgd mtc=26 mtc=30 pge=1000 pgd mtc=31 tsc=600 pge=1000 pgd");

	g_autoptr(Workers) workers = workers_new(scene_open(scene), 1, NULL);

	for (int32_t tid = 8; tid <= 9; tid++) {
		struct selection selection = selection_all(scene->trace);

		selection.thread = tasks_find(scene->trace->tasks, 0, tid, tid, 200);

		g_autoptr(GArray) activities = activity_measure(workers, &selection);

		assert_int_equal(activities->len, 1);
		assert_int_equal(g_array_index(activities, struct activity, 0).gaps, 1);
	}
}

static void a_recorded_loss_hides_the_owner_only_while_it_lasts(void **)
{
	g_autoptr(Scene) scene = two_threads();

	draft_add_schedule(scene->draft, 0, &(struct record){ RECORD_LOSS, 200, .loss = { 400 } });
	scene_switch(scene, 900, 8, 7);
	scene_emit(scene,
		   START "pge=1000 pgd mtc=26 tsc=300 pge=1000 pgd tsc=310 tsc=500 pge=1000 pgd tsc=600");
	scene_expect(scene, "@7 1000 1001 [owner unknown] @-1 [owner unknown] @8 [owner unknown] 1000 1002");
}

static void with_kernel_trace_the_owner_changes_at_the_stack_switch(void **)
{
	g_autoptr(Scene) scene = two_threads_and_kernel();

	scene_switch(scene, 106, 7, 8);
	scene_emit(scene, START "pge=1000 tip=" K "0000 mtc=26 mtc=27 mtc=28 tnt=T tip=" K
				"0008 tip=1000 fup=1002 pgd");
	scene_expect(scene, "@7 1000 1001 k0 @8 k7 k5 k8 1000 [interrupt]");
}

static void switches_within_one_period_pair_in_order(void **)
{
	g_autoptr(Scene) scene = two_threads_and_kernel();

	scene_switch(scene, 105, 7, 9);
	scene_switch(scene, 106, 9, 8);
	scene_emit(scene, START "pge=1000 tip=" K "0000 mtc=26 tnt=T tip=" K "0000 tnt=T tip=" K
				"0008 tip=1000 fup=1002 pgd mtc=27");
	scene_expect(scene, "@7 1000 1001 k0 @9 k7 k5 k0 @8 k7 k5 k8 1000 [interrupt]");
}

static void a_trace_may_start_between_the_record_and_the_stack_switch(void **)
{
	g_autoptr(Scene) scene = two_threads_and_kernel();

	scene_switch(scene, 98, 7, 8);
	scene_emit(scene, "psb tsc=100 tma=25,0 mode=64 fup=" K "0000 psbend tnt=T tip=" K
			  "0008 tip=1000 fup=1002 pgd");
	scene_expect(scene, "@7 k0 @8 k7 k5 k8 1000 [interrupt]");
}

static void a_stack_switch_without_a_record_has_no_owner(void **)
{
	g_autoptr(Scene) scene = two_threads_and_kernel();

	scene_switch(scene, 500, 7, 8);
	scene_emit(scene, START "pge=1000 tip=" K "0000 tnt=T tip=" K "0008 tip=1000 mtc=26 pgd");
	scene_expect(scene, "@7 1000 1001 k0 [owner unknown] [owner unknown]");
}

/* The hardware compares addresses alone, so one process's call can answer another's return. */
static void the_return_stack_is_the_cpus_and_the_code_is_the_threads(void **)
{
	g_autoptr(Scene) scene = scene_with_code("e803000000 90 0f05 0f05 c3");

	scene_map(scene, 8, 0, 0x1000, "e803000000 0f05 90 0f05 c3");
	scene_switch(scene, 110, 7, 8);
	scene_emit(scene, START "pge=1000 pgd mtc=26 mtc=27 mtc=28 pge=100a tnt=T pgd mtc=29");
	scene_expect(scene, "@7 1000 1008 @8 100a 1005");
}

static void code_at_one_address_is_chosen_by_time(void **)
{
	g_autoptr(Scene) scene = scene_with_code("90 0f05");

	scene_map(scene, 7, 110, 0x1000, "6690 0f05");
	scene_emit(scene, START "pge=1000 pgd mtc=26 mtc=27 pge=1000 pgd mtc=28 pge=1000 pgd mtc=29");
	scene_expect(scene, "@7 1000 1001 [missing code] 1000 1002");
}

static void code_mapped_just_before_it_runs_is_found(void **)
{
	g_autoptr(Scene) scene = scene_with_code("90 0f05");

	scene_map(scene, 7, 102, 0x2000, "6690 0f05");
	scene_emit(scene, START "pge=2000 pgd mtc=26");
	scene_expect(scene, "@7 2000 2002");
}

static void a_patch_takes_effect_in_a_running_loop(void **)
{
	g_autoptr(Scene) scene = scene_with_code("90 6690 90 75fa 0f05");
	struct code_record patch = { 7, 0x1001, "", { (const uint8_t *)"\xeb\x01", 2 } };

	draft_add_state(scene->draft, &(struct record){ RECORD_CODE, 110, .code = patch });
	scene_emit(scene, START "pge=1000 tnt=TT mtc=26 mtc=27 mtc=28 tnt=N pgd");
	scene_expect(scene, "@7 1000 1001 1003 1004 1000 1001 1003 1004 1000 1001 1004 1006");
}

static void a_child_has_its_parents_code_until_it_calls_exec(void **)
{
	g_autoptr(Scene) scene = scene_with_code("90 0f05");

	draft_add_state(scene->draft, &(struct record){ RECORD_FORK, 10, .fork = { 8, 8, 7, 7 } });
	scene_map(scene, 7, 20, 0x1000, "6690 0f05");
	draft_add_state(scene->draft, &(struct record){ RECORD_EXEC, 300, .exec = { 8, 8 } });
	scene_switch(scene, 50, 7, 8);
	scene_emit(scene, START "pge=1000 pgd mtc=26 tsc=400 pge=1000 pgd");
	scene_expect(scene, "@8 1000 1001 [missing code]");
}

static void a_mapping_at_time_zero_comes_first_when_the_clocks_zero_wraps(void **)
{
	g_autoptr(Scene) scene = scene_with_code("90 0f05");

	scene->manifest->tsc.time_zero = -50ULL;
	scene->manifest->origin_tsc = 100;
	scene_emit(scene, START "pge=1000 pgd");
	scene_expect(scene, "@7 1000 1001");
	assert_int_equal(timebase_ns(&scene->trace->timebase, 0), -100);
}

/* Broadwell has no MTC: time comes only with a PSB. */
static void without_mtc_a_run_near_a_switch_has_no_owner(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene->manifest->cpu_model = 0x3d;
	scene->manifest->pt_config &= ~PT_CONFIG_MTC;
	scene_switch(scene, 500, 7, 8);
	scene_emit(scene, "psb tsc=100 mode=64 psbend pge=1000 pgd psb tsc=200 mode=64 psbend pge=1000 pgd "
			  "psb tsc=900 mode=64 psbend pge=1000 pgd");
	scene_expect(scene, "@7 1000 1001 [owner unknown] @8 [owner unknown] 1000 1002");
}

static void dropped_mtcs_and_a_sleep_leave_the_owners_right(void **)
{
	g_autoptr(Scene) scene = two_threads();

	scene_switch(scene, 900, 7, 8);
	scene_switch(scene, 50000, 8, 7);
	scene_emit(scene, START "pge=1000 pgd mtc=26 mtc=3 pge=1000 pgd mtc=4 "
				"tsc=60000 tma=15000,0 pge=1000 pgd mtc=153");
	scene_expect(scene, "@7 1000 1001 @8 1000 1002 @7 1000 1001");
}

static void the_owner_outlasts_a_stop_and_start_in_the_kernel(void **)
{
	g_autoptr(Scene) scene = two_threads_and_kernel();

	scene_switch(scene, 106, 7, 8);
	scene_emit(scene, START "pge=1000 tip=" K "0000 mtc=26 mtc=27 mtc=28 tnt=T fup=" K "0005 pgd "
				"tsc=120 tma=30,0 pge=" K "0008 pip=host tip=1000 fup=1002 pgd");
	scene_expect(scene, "@7 1000 1001 k0 @8 k7 [interrupt] k8 1000 [interrupt]");
}

/* Thread 7 would not have been traced past its record, except on the way to a stack switch. */
static void a_tasks_trace_that_stops_without_a_switch_is_the_new_threads(void **)
{
	for (int known = 0; known < 2; known++) {
		g_autoptr(Scene) scene = two_threads_and_kernel();

		scene->manifest->filtered = true;
		scene->manifest->stops_before_switches = known;
		scene_switch(scene, 90, 7, 8);
		scene_emit(scene, "psb tsc=100 tma=25,0 mode=64 fup=" K "0005 psbend tip=" K "0005 fup=" K
				  "0005 pgd mtc=26");

		g_autofree char *played = scene_play(scene);

		assert_int_equal(strstr(played, "@8 k5") != NULL, known);
		assert_int_equal(strstr(played, "[owner unknown]") != NULL, !known);
	}
}

/* Where the run has no owner, neither has the interrupt that ends it. */
static void a_switch_before_the_recorders_own_gap_is_over_after_it(void **)
{
	for (int own = 0; own < 2; own++) {
		g_autoptr(Scene) scene = two_threads_and_kernel();

		scene_switch(scene, 110, 7, 8);
		scene_emit(scene, START);
		cutter_lose(draft_cutter(scene->draft, 0), own ? GAP_RECORDER : GAP_SHED, 150);
		scene_emit(scene, "psb tsc=200 tma=50,0 mode=64 fup=" K "0005 psbend tip=" K "0005 fup=" K
				  "0005 pgd mtc=51");
		scene_expect(scene, own ? "@8 [recorder] k5 [interrupt]"
					: "@8 [shed] @7 [owner unknown] @8 [owner unknown]");
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_run_goes_to_the_thread_that_had_the_cpu),
		cmocka_unit_test(a_run_that_fits_two_owners_is_a_gap_in_both),
		cmocka_unit_test(an_overflow_that_may_hide_a_turn_of_the_mtc_leaves_time_open),
		cmocka_unit_test(a_run_that_outlasts_the_doubt_has_its_owner),
		cmocka_unit_test(the_idle_thread_runs_no_user_code),
		cmocka_unit_test(a_break_in_the_chain_of_switches_leaves_the_owner_unknown),
		cmocka_unit_test(a_thread_that_loses_a_turn_has_a_gap_when_it_alone_is_selected),
		cmocka_unit_test(a_recorded_loss_hides_the_owner_only_while_it_lasts),
		cmocka_unit_test(with_kernel_trace_the_owner_changes_at_the_stack_switch),
		cmocka_unit_test(switches_within_one_period_pair_in_order),
		cmocka_unit_test(a_trace_may_start_between_the_record_and_the_stack_switch),
		cmocka_unit_test(a_tasks_trace_that_stops_without_a_switch_is_the_new_threads),
		cmocka_unit_test(a_switch_before_the_recorders_own_gap_is_over_after_it),
		cmocka_unit_test(a_stack_switch_without_a_record_has_no_owner),
		cmocka_unit_test(the_return_stack_is_the_cpus_and_the_code_is_the_threads),
		cmocka_unit_test(code_at_one_address_is_chosen_by_time),
		cmocka_unit_test(code_mapped_just_before_it_runs_is_found),
		cmocka_unit_test(a_patch_takes_effect_in_a_running_loop),
		cmocka_unit_test(a_child_has_its_parents_code_until_it_calls_exec),
		cmocka_unit_test(a_mapping_at_time_zero_comes_first_when_the_clocks_zero_wraps),
		cmocka_unit_test(without_mtc_a_run_near_a_switch_has_no_owner),
		cmocka_unit_test(dropped_mtcs_and_a_sleep_leave_the_owners_right),
		cmocka_unit_test(the_owner_outlasts_a_stop_and_start_in_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
