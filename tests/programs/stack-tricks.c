/* The ways in which a program can leave a function, each under a function named scene_*. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("nop")

#define PAGE_BYTES 4096
#define STACK_BYTES 65536

static volatile int sink;

KEEP static void leaf(void)
{
	STAY();
}

static jmp_buf jump_buffer;

KEEP static void jump_c(void)
{
	longjmp(jump_buffer, 1);
}

#define CALLER(name, callee)        \
	KEEP static void name(void) \
	{                           \
		callee();           \
		STAY();             \
	}

CALLER(jump_b, jump_c)
CALLER(jump_a, jump_b)

KEEP static void scene_longjmp(int count)
{
	for (volatile int i = 0; i < count; i++)
		if (!setjmp(jump_buffer))
			jump_a();
	leaf();
	STAY();
}

/* Only the outermost of several frames of one function has called setjmp. */
KEEP static void rewinding(int depth)
{
	for (volatile int i = 0; i < (depth ? 1 : 20); i++) {
		if (depth == 3)
			jump_c();
		else if (depth || !setjmp(jump_buffer))
			rewinding(depth + 1);
	}
}

KEEP static void scene_recursive_longjmp(void)
{
	rewinding(0);
	STAY();
}

/* In assembly, to be jumps at any level of optimisation. A call of ping(n) makes n jumps. */
void ping(long count), tail_b(void);
__asm__(".text\n"
	".type ping, @function\nping: dec %rdi\njs 1f\njmp pong\n1: ret\n.size ping, .-ping\n"
	".type pong, @function\npong: dec %rdi\njns ping\nret\n.size pong, .-pong\n"
	".type tail_b, @function\ntail_b: nop\njmp tail_c\n.size tail_b, .-tail_b\n"
	".type tail_c, @function\ntail_c: nop\nnop\nret\n.size tail_c, .-tail_c\n");

CALLER(scene_tail, tail_b)

__attribute__((cold)) KEEP static void complain(void)
{
	sink++;
}

KEEP static int scene_cold(int rare)
{
	if (rare) {
		complain();
		sink += 3;
		complain();
	}
	leaf();
	return sink;
}

KEEP static void scene_plt(void)
{
	for (int i = 0; i < 2; i++)
		sink += getpgrp();
}

static void (*volatile pointers[])(void) = { leaf, tail_b };

KEEP static void through_pointer(int which)
{
	pointers[which]();
}

KEEP static void scene_indirect(void)
{
	for (int i = 0; i < 4; i++) {
		pointers[i % 2]();
		through_pointer(i % 2);
		sink += getpgrp();
	}
}

static sigjmp_buf signal_buffer;

#define HANDLER(name, body)                                \
	KEEP static void name([[maybe_unused]] int number) \
	{                                                  \
		body;                                      \
		STAY();                                    \
	}

HANDLER(inner_handler, if (sink) siglongjmp(signal_buffer, 1))
HANDLER(outer_handler, (raise(SIGUSR2), leaf()))

static void handle(int number, void (*handler)(int))
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART },
		  NULL);
}

KEEP static void signalled(void)
{
	raise(SIGUSR1);
	leaf();
	STAY();
}

/* Every other time, the inner handler leaves by siglongjmp. */
KEEP static void scene_signals(void)
{
	static char stack[STACK_BYTES];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	handle(SIGUSR1, outer_handler);
	handle(SIGUSR2, inner_handler);
	for (volatile int i = 0; i < 10; i++) {
		sink = i % 2;
		if (!sigsetjmp(signal_buffer, 1))
			signalled();
	}
}

static volatile int alarms;

HANDLER(alarm_handler, alarms++)

/* Signals and interrupts come wherever they like: between a call and its target, in a stub, in a thunk. */
KEEP static void scene_storm(void)
{
	handle(SIGALRM, alarm_handler);
	for (int i = 0; i < 20; i++) {
		ualarm(100, 0);
		for (int rounds = 0; alarms == i && rounds < 500; rounds++) {
			pointers[0]();
			sink = (int)random();
		}
		while (alarms == i)
			STAY();
	}
	STAY();
}

void far_away(void);
__asm__(".text\n.p2align 12\n.type far_away, @function\nfar_away: nop\nret\n.size far_away, "
	".-far_away\n.p2align 12\n");

KEEP static void scene_fault(void)
{
	for (int i = 0; i < 5; i++) {
		madvise(far_away, PAGE_BYTES, MADV_DONTNEED);
		far_away();
	}
}

static ucontext_t contexts[3];

KEEP static void yield(int from, int to)
{
	swapcontext(&contexts[from], &contexts[to]);
	STAY();
}

#define FIBER(name, pause)                   \
	CALLER(name##_leaf, leaf)            \
	KEEP static void name##_step(void)   \
	{                                    \
		pause;                       \
		name##_leaf();               \
		STAY();                      \
	}                                    \
	KEEP static void name(void)          \
	{                                    \
		for (int i = 0; i < 50; i++) \
			name##_step();       \
	}

FIBER(red, yield(1, 2))
FIBER(blue, yield(2, 1))

KEEP static void scene_fibers(void)
{
	static char stacks[2][STACK_BYTES];

	for (int i = 1; i <= 2; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){ .ss_sp = stacks[i - 1], .ss_size = STACK_BYTES };
		contexts[i].uc_link = &contexts[0];
		makecontext(&contexts[i], i == 1 ? red : blue, 0);
	}
	yield(0, 1);
	leaf();
	STAY();
}

/* As Go does it: park() saves its caller's place and calls a scheduler on another stack, which never returns.
 */
struct routine {
	void *stack, *ip;
	long registers[6];
};
void park(struct routine *self, void (*scheduler)(void), void *stack), go_on(struct routine *routine);
__asm__(".text\n"
	".type park, @function\npark: pop 8(%rdi)\nmov %rsp, (%rdi)\nmov %rbx, 16(%rdi)\nmov %rbp, 24(%rdi)\n"
	"mov %r12, 32(%rdi)\nmov %r13, 40(%rdi)\nmov %r14, 48(%rdi)\nmov %r15, 56(%rdi)\n"
	"mov %rdx, %rsp\ncall *%rsi\n.size park, .-park\n"
	".type go_on, @function\ngo_on: mov (%rdi), %rsp\nmov 16(%rdi), %rbx\nmov 24(%rdi), %rbp\nmov "
	"32(%rdi), %r12\n"
	"mov 40(%rdi), %r13\nmov 48(%rdi), %r14\nmov 56(%rdi), %r15\njmp *8(%rdi)\n.size go_on, .-go_on\n");

static struct routine routines[3];
static int next_routine;
static char routine_stacks[3][STACK_BYTES] __attribute__((aligned(16)));

KEEP static void schedule_routine(void)
{
	go_on(&routines[next_routine]);
	STAY();
}

KEEP static void hand_over(int from, int to)
{
	next_routine = to;
	park(&routines[from], schedule_routine, routine_stacks[0] + STACK_BYTES);
	STAY();
}

FIBER(green, hand_over(1, 2))
FIBER(gold, hand_over(2, 1))

KEEP static void green_routine(void)
{
	green();
	hand_over(1, 0);
	STAY();
}

KEEP static void scene_routines(void)
{
	routines[1] = (struct routine){ .stack = routine_stacks[1] + STACK_BYTES - sizeof(void *),
					.ip = green_routine };
	routines[2] =
		(struct routine){ .stack = routine_stacks[2] + STACK_BYTES - sizeof(void *), .ip = gold };
	hand_over(0, 1);
	leaf();
	STAY();
}

FIBER(left, sched_yield())
FIBER(right, sched_yield())

static void *run_right(void *result)
{
	right();
	return result;
}

KEEP static void scene_threads(void)
{
	cpu_set_t one;
	pthread_t other;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	pthread_create(&other, NULL, run_right, NULL);
	left();
	pthread_join(other, NULL);
	STAY();
}

KEEP static void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	STAY();
}

KEEP static void scene_deep(long depth)
{
	descend(depth);
	leaf();
	STAY();
}

static inline __attribute__((always_inline)) void inlined_helper(void)
{
	usleep(2000); /* the inlined line */
	STAY();
}

KEEP static void scene_inlined(void)
{
	inlined_helper(); /* the inlining line */
	STAY();
}

KEEP static void probed(void)
{
	leaf();
	STAY();
}

void jumps_at_once(void);
__asm__(".text\n.type jumps_at_once, @function\njumps_at_once: jmp tail_c\n.size jumps_at_once, "
	".-jumps_at_once\n");

KEEP static void scene_probe(void)
{
	for (int i = 0; i < 5; i++)
		probed();
	jumps_at_once();
	STAY();
}

/* Says that it is there, and waits for the end of its input. */
KEEP static void wait_c(void)
{
	char byte = '\n';

	if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0)
		abort();
}

CALLER(wait_b, wait_c)
CALLER(wait_a, wait_b)

KEEP static void spin_c(void)
{
	for (int i = 0; i < 20; i++)
		sink += sink & 1 ? i : 1;
}

CALLER(spin_b, spin_c)
CALLER(spin_a, spin_b)

static void play_all(void)
{
	scene_plt();
	scene_longjmp(100);
	scene_recursive_longjmp();
	scene_tail();
	scene_cold(1);
	scene_indirect();
	scene_signals();
	scene_storm();
	scene_fault();
	scene_deep(200);
	scene_inlined();
	scene_fibers();
	scene_routines();
	scene_threads();
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "all";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	if (strcmp(scene, "longjmp") == 0)
		scene_longjmp((int)count);
	else if (strcmp(scene, "ping") == 0)
		ping(count);
	else if (strcmp(scene, "deep") == 0)
		scene_deep(count);
	else if (strcmp(scene, "probe") == 0)
		scene_probe();
	else if (strcmp(scene, "wait") == 0)
		wait_a();
	else if (strcmp(scene, "spin") == 0)
		while (count--)
			spin_a();
	else
		play_all();
	leaf();
	return 0;
}
