/* Loads, calls and unloads each LIBRARY's FUNCTION in turn, and insists that all lie at one address. */
#include <dlfcn.h>

#include "tests/programs/marks.h"

int main(int argc, char **argv)
{
	void (*first)(void) = NULL;

	for (int i = 1; i + 1 < argc; i += 2) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*function)(void) = library ? dlsym(library, argv[i + 1]) : NULL;

		if (!function)
			errx(1, "%s", dlerror());
		if (first && function != first)
			errx(1, "%s was loaded at another address", argv[i]);
		first = function;
		function();
		dlclose(library);
	}
	tell("loader_tid", gettid());
	tell("loader_address", (long)first);
	return 0;
}
