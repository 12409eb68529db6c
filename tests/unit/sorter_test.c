#include "decoder/formats/sorter.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "bundle/search.h"

#define PRIME 1009

static int number_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void rows_come_out_in_order_however_many_runs_there_are(void **)
{
	static const size_t rows_in_memory[] = { 1, 7, PRIME - 1, PRIME, PRIME + 1 };

	for (size_t i = 0; i < G_N_ELEMENTS(rows_in_memory); i++) {
		g_autoptr(Sorter) sorter =
			sorter_new(sizeof(uint32_t), rows_in_memory[i] * sizeof(uint32_t), number_compare);

		for (uint32_t n = 0; n < PRIME; n++)
			sorter_add(sorter, &(uint32_t){ n * 337 % PRIME });
		assert_null(sorter_finish(sorter));
		for (uint32_t n = 0; n < PRIME; n++)
			assert_int_equal(*(const uint32_t *)sorter_next(sorter), n);
		assert_null(sorter_next(sorter));
	}
}

static void no_rows_give_none(void **)
{
	g_autoptr(Sorter) sorter = sorter_new(1, 1, number_compare);

	assert_null(sorter_finish(sorter));
	assert_null(sorter_next(sorter));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_come_out_in_order_however_many_runs_there_are),
		cmocka_unit_test(no_rows_give_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
