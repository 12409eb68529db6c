/* The perf clock's bend, and the CPU budget. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "recorder/conversion.h"
#include "recorder/cpu_budget.h"

#define BEND_TSC UINT64_C(9000000000)
#define SECOND_TICKS UINT64_C(2600000000)

static const struct tsc_parameters early = { 827188715, 31, .time_zero = UINT64_C(18446744073354930261) };

/* As the kernel does it. */
static struct tsc_parameters refined(int32_t change)
{
	struct tsc_parameters next = { early.time_mult + change, .time_shift = 31 };

	next.time_zero = tsc_to_perf_ns(&early, BEND_TSC) - tsc_to_perf_ns(&next, BEND_TSC);
	return next;
}

static void stamps_on_both_sides_of_a_refinement_convert(void **)
{
	static const int32_t changes[] = { 300, -300, 90000, -8000000 };

	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		struct conversion conversion = { .now = early };
		struct tsc_parameters next = refined(changes[i]);
		uint64_t from_tsc = BEND_TSC - SECOND_TICKS, to_tsc = BEND_TSC + SECOND_TICKS / 4;

		assert_true(conversion_follow(&conversion, next, from_tsc, to_tsc));
		assert_true(conversion_follow(&conversion, next, to_tsc, to_tsc + SECOND_TICKS));
		for (uint64_t tsc = from_tsc; tsc < to_tsc + SECOND_TICKS; tsc += 99991) {
			uint64_t ns = tsc_to_perf_ns(tsc < BEND_TSC ? &early : &next, tsc);

			assert_in_range(conversion_tsc(&conversion, ns), tsc - 6, tsc + 6);
		}
	}
}

static void a_jump_is_no_refinement(void **)
{
	struct conversion conversion = { .now = early };
	struct tsc_parameters jumped = refined(300), none = {};

	jumped.time_zero += NS_PER_MS;
	assert_false(
		conversion_follow(&conversion, jumped, BEND_TSC - SECOND_TICKS, BEND_TSC + SECOND_TICKS));
	assert_false(conversion_follow(&conversion, none, 0, BEND_TSC));
	assert_int_equal(conversion.now.time_mult, early.time_mult);
}

/* Keeps so many CPUs busy until the budget is spent, and says for how many seconds. */
static unsigned seconds_until_spent(struct cpu_budget *budget, uint64_t cpus)
{
	unsigned seconds = 0;

	while (seconds < 100 && !cpu_budget_charge(budget, NS_PER_SECOND, cpus * NS_PER_SECOND))
		seconds++;
	return seconds;
}

static void a_burst_fits_the_budget_and_a_steady_excess_does_not(void **)
{
	struct cpu_budget budget;

	cpu_budget_init(&budget, 1);
	assert_int_equal(seconds_until_spent(&budget, 1), 100);
	assert_int_equal(seconds_until_spent(&budget, 2), 10);
	assert_true(cpu_budget_charge(&budget, 100 * NS_PER_SECOND, 200 * NS_PER_SECOND));
	assert_false(cpu_budget_charge(&budget, 2 * NS_PER_SECOND, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stamps_on_both_sides_of_a_refinement_convert),
		cmocka_unit_test(a_jump_is_no_refinement),
		cmocka_unit_test(a_burst_fits_the_budget_and_a_steady_excess_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
