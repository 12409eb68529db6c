/* Exceptions through frames with destructors. The functions have C names, which are shorter in a test. */
#define KEEP extern "C" __attribute__((noinline))
#define STAY() __asm__ volatile("nop")

static volatile bool throws = true;

KEEP void clean_up()
{
	STAY();
}

KEEP void caught()
{
	STAY();
	STAY();
}

struct Guard {
	__attribute__((always_inline)) ~Guard()
	{
		clean_up();
	}
};

KEEP void throw_c()
{
	Guard guard;

	if (throws)
		throw 1;
}

KEEP void throw_b()
{
	Guard guard;

	throw_c();
}

KEEP void throw_a()
{
	Guard guard;

	throw_b();
}

KEEP void rethrow()
{
	try {
		throw_a();
	} catch (int) {
		caught();
		throw;
	}
}

KEEP void scene_throw()
{
	for (int i = 0; i < 5; i++) {
		try {
			rethrow();
		} catch (int) {
			caught();
		}
	}
}

KEEP void recurse(int depth)
{
	Guard guard;

	if (depth)
		recurse(depth - 1);
	else
		throw_c();
}

/* The inner frames call from outside the try block, so the exception passes them by. */
KEEP void skip(int depth)
{
	if (depth == 0) {
		for (int i = 0; i < 5; i++) {
			try {
				skip(1);
			} catch (int) {
				caught();
			}
		}
	} else if (depth < 3) {
		skip(depth + 1);
	} else {
		throw_c();
	}
	STAY();
}

KEEP void scene_recursive_throw()
{
	for (int i = 0; i < 5; i++) {
		try {
			recurse(3);
		} catch (int) {
			caught();
		}
	}
}

int main()
{
	scene_throw();
	scene_recursive_throw();
	skip(0);
	caught();
	return 0;
}
