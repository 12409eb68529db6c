#include "bundle/decimal.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>
#include <glib.h>

static void check(uint64_t number)
{
	char ours[DECIMAL_MAX_BYTES + 1], theirs[DECIMAL_MAX_BYTES + 1];

	*decimal_put(ours, number) = '\0';
	snprintf(theirs, sizeof(theirs), "%" PRIu64, number);
	assert_string_equal(ours, theirs);
}

static void numbers_read_as_printf_writes_them(void **)
{
	for (uint64_t half = 0; half < 10000; half++) {
		check(half);
		check(half * 10001);
	}
	for (uint64_t power = 1; power <= UINT64_MAX / 10; power *= 10) {
		check(10 * power - 1);
		check(10 * power);
	}
	for (uint64_t number = UINT64_MAX; number; number /= 3)
		check(number);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(numbers_read_as_printf_writes_them) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
