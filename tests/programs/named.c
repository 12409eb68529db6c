/* Has a little of all that makes naming hard. It is read by the tests, and need not run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

static volatile int sink;

static inline int innermost(int x)
{
	sink = x; /* the inlined line */
	return x * sink;
}

static inline int middle(int x)
{
	int result = innermost(x + 1);

	return result ^ sink;
}

NOINLINE int holds_inlines(int x)
{
	return middle(x) + 3;
}

int second_name(int x) __attribute__((alias("holds_inlines")));
int __holds(int x) __attribute__((alias("holds_inlines")));

__attribute__((cold)) NOINLINE void complain(const char *text)
{
	fputs(text, stderr);
}

NOINLINE int has_cold_part(const char *text)
{
	size_t length = strlen(text);

	if (length > 100) {
		complain(text);
		complain("is too long\n");
		abort();
	}
	return puts(text) + (int)length;
}

static NOINLINE int gets_cloned(int x, int always_seven)
{
	sink = always_seven;
	return x * sink;
}

/* Rust's symbols, in its older and its newer form. */
int rust_legacy(void) asm("_ZN4demo6parser5parse17h0123456789abcdefE");
int rust_v0(void) asm("_RNvNtCs1234_4demo5lexer4scan");

NOINLINE int rust_legacy(void)
{
	return sink + 1;
}

NOINLINE int rust_v0(void)
{
	return sink + 2;
}

/* As assembly often is: without a type, a size or unwind information. */
void bare_assembly(void);
asm(".pushsection .text\n"
    ".globl bare_assembly\n"
    "bare_assembly: xor %eax, %eax\n"
    "inc %eax\n"
    "ret\n"
    ".popsection");

int main(int argc, char **argv)
{
	bare_assembly();
	return holds_inlines(argc) + has_cold_part(argv[0]) + gets_cloned(argc, 7) + gets_cloned(sink, 7) +
	       rust_legacy() + rust_v0();
}
