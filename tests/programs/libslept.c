/* Preloaded, it makes the machine seem to have slept for a minute once the file $SLEPT exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *out)
{
	const char *sign = getenv("SLEPT");
	int status = (int)syscall(SYS_clock_gettime, clock, out);

	if (clock == CLOCK_BOOTTIME && sign && access(sign, F_OK) == 0)
		out->tv_sec += 60;
	return status;
}
