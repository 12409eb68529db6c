/* What viewers choke on: names that are markup, huge names, and deep stacks. It ends with SIGSEGV. */
#include <stddef.h>
#include <sys/prctl.h>

#define DEPTH 2600

#define STEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define TEN(text) text text text text text text text text text text
#define HUGE_NAME TEN(TEN(TEN(TEN(TEN("longname")))))

void markup(void) __asm__("\"</script><img src=x onerror=alert(1)>; 7\"");
void huge_a(void) __asm__(HUGE_NAME "_a");
void huge_b(void) __asm__(HUGE_NAME "_b");

static volatile unsigned int work;
static int *volatile nowhere;

STEP static void spin(void)
{
	for (int i = 0; i < 1000; i++)
		work++;
}

STEP void markup(void)
{
	spin();
}

STEP void huge_a(void)
{
	spin();
}

STEP void huge_b(void)
{
	spin();
}

STEP static void descend(int levels)
{
	if (levels > 1)
		descend(levels - 1);
	else
		spin();
}

int main(void)
{
	prctl(PR_SET_NAME, "<b>\"\\;\n\033[2J\xff");
	for (int i = 0; i < 50; i++) {
		markup();
		huge_a();
		huge_b();
	}
	descend(DEPTH);
	return *nowhere;
}
