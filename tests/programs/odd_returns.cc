// Leaves functions in every lawful way that is not a plain return, and then dies of something else. It is
// built with retpolines and return thunks.
#include <csetjmp>
#include <stdexcept>

#define KEPT extern "C" __attribute__((noipa))

static volatile int sink;
static std::jmp_buf place;

KEPT void jump_out()
{
	std::longjmp(place, 1);
}

KEPT void throw_out()
{
	throw std::runtime_error("planted");
}

struct Guard {
	~Guard()
	{
		sink = 0;
	}
};

KEPT void descend(void (*leave)())
{
	Guard guard;

	leave();
}

KEPT void survive()
{
	if (!setjmp(place))
		descend(jump_out);
	try {
		descend(throw_out);
	} catch (const std::exception &) {
		sink = 1;
	}
}

KEPT void load(volatile int *address)
{
	sink = *address;
}

int main()
{
	for (int i = 0; i < 10; i++)
		survive();
	load(nullptr);
	return 2;
}
