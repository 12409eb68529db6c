/* Built twice, with two names for its inner function and two counts, to be loaded at one address. */
#ifndef INNER
#define INNER plug_first
#define CALLS 3
#endif

__attribute__((noinline)) static void INNER(void)
{
	__asm__ volatile("");
}

void enter(void)
{
	for (int i = 0; i < CALLS; i++)
		INNER();
	__asm__ volatile("");
}
