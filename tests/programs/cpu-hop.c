/* Calls one mark on CPU 0, the next on CPU 1, and the third on CPU 0 again. */
#include "tests/programs/marks.h"

int main(void)
{
	tell("tid", gettid());
	stay_on_cpu(0);
	mark_a();
	stay_on_cpu(1);
	mark_b();
	stay_on_cpu(0);
	mark_c();
	return 0;
}
