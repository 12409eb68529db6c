/*
 * Executes the same instructions on every run, on any machine: it has no libc, and no result of a system
 * call steers it. It uses every kind of near branch, recurses past the return stack, faults pages in, and
 * hops from CPU to CPU.
 */
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define NOINLINE __attribute__((noipa))

enum {
	ROUNDS = 24,
	MOST_CPUS = 4,
	PAGE_BYTES = 4096,
	DEEPER_THAN_THE_RETURN_STACK = 90,
};

static char pages[ROUNDS + 1][2 * PAGE_BYTES];
static volatile uint32_t sink;

static void system_call(long number, long first, long second, long third)
{
	asm volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
}

static NOINLINE uint32_t scramble(uint32_t x)
{
	x ^= x << 13;
	x ^= x >> 17;
	return x ^ x << 5;
}

static NOINLINE uint32_t collatz_steps(uint32_t x)
{
	uint32_t steps = 0;

	for (x = x % 200 + 1; x != 1; steps++) {
		if (x & 1)
			sink = x = 3 * x + 1;
		else
			x /= 2;
	}
	return steps;
}

static NOINLINE uint32_t descend(uint32_t depth)
{
	if (depth)
		sink = descend(depth - 1);
	return depth;
}

static NOINLINE uint32_t tail_call(uint32_t x)
{
	return scramble(x + 1);
}

static NOINLINE uint32_t jump_through_table(uint32_t x)
{
	static const void *const cases[] = { &&add, &&shift, &&call };

	goto *cases[x % 3];
add:
	return x + 7;
shift:
	return x >> 3;
call:
	return descend(x % 5) + 1;
}

/* A call to the next instruction, which PT keeps off its return stack; then a return that was no call. */
static NOINLINE uint32_t bend_the_stack(uint32_t x)
{
	asm volatile("sub $128, %%rsp\n"
		     "call 1f\n"
		     "1: pop %%rcx\n"
		     "lea 2f(%%rip), %%rcx\n"
		     "push %%rcx\n"
		     "ret\n"
		     "2: add $128, %%rsp" ::
			     : "rcx", "cc", "memory");
	return x;
}

static NOINLINE void copy_into_fresh_pages(unsigned int round)
{
	const char *from = pages[round];
	char *to = pages[round + 1];
	size_t size = 40;

	to += PAGE_BYTES - size / 2;
	asm volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(size) : : "memory");
}

/* Where that CPU does not exist, the call fails and the program stays put. */
static NOINLINE void move_to_cpu(unsigned int cpu)
{
	unsigned long mask = 1ul << cpu;

	system_call(SYS_sched_setaffinity, 0, sizeof(mask), (long)&mask);
	system_call(SYS_sched_yield, 0, 0, 0);
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
	static uint32_t (*const steps[])(uint32_t) = { collatz_steps, tail_call, jump_through_table,
						       bend_the_stack };
	uint32_t state = 1;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < 16; i++) {
			state = scramble(state);
			sink = steps[state >> 30](state);
		}
		descend(DEEPER_THAN_THE_RETURN_STACK);
		copy_into_fresh_pages(round);
		move_to_cpu(round % MOST_CPUS);
	}
	system_call(SYS_exit_group, 0, 0, 0);
}
