#include "recorder/timebase.h"

#include <sched.h>
#include <sys/ioctl.h>

#define PAIR_ATTEMPTS 8
#define FIRST_BASELINE_US 20000
/* The kernel picks the time of a bend a little before it publishes it. */
#define PUBLISHING_NS NS_PER_SECOND
#define SUSPEND_NS (100 * NS_PER_MS)

struct Timebase {
	bool published;
	struct clock_pair first;
	uint64_t suspended_ns;
	GMutex lock;
	PerfBuffer *event; /* counts nothing: its page has the kernel's conversion */
	struct conversion conversion;
	uint64_t looked_tsc;
	bool jumped;
};

uint64_t clock_now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

struct clock_pair clock_pair_read(clockid_t clock)
{
	struct clock_pair best = {};
	uint64_t best_width = UINT64_MAX;

	for (int i = 0; i < PAIR_ATTEMPTS; i++) {
		uint64_t before = tsc_now(), ns = clock_now_ns(clock), width = tsc_now() - before;

		if (width < best_width) {
			best_width = width;
			best = (struct clock_pair){ before + width / 2, ns };
		}
	}
	return best;
}

/* Being preempted between two reads looks like a suspend, so the least of a few counts. */
static uint64_t suspended_ns(void)
{
	uint64_t least_ns = UINT64_MAX;

	for (int i = 0; i < PAIR_ATTEMPTS; i++) {
		uint64_t awake_ns = clock_now_ns(CLOCK_MONOTONIC);
		uint64_t asleep_ns = clock_now_ns(CLOCK_BOOTTIME) - awake_ns;

		least_ns = MIN(least_ns, asleep_ns);
	}
	return least_ns;
}

/* time_mult is 0 if there are none. */
static struct tsc_parameters published_read(const Timebase *timebase)
{
	const struct perf_event_mmap_page *page = timebase->event->page;

	/* The kernel rewrites a page only when something happens to its event. */
	ioctl(timebase->event->fd, PERF_EVENT_IOC_RESET, 0);
	if (!page->cap_user_time_zero)
		return (struct tsc_parameters){};
	return (struct tsc_parameters){ page->time_mult, page->time_shift, .time_zero = page->time_zero };
}

/* The rate comes from the longest baseline, and the offset from the newest pair. */
static struct tsc_parameters measure(struct clock_pair first, struct clock_pair now)
{
	struct tsc_parameters parameters = { .time_shift = TSC_MAX_SHIFT - 1 };
	unsigned __int128 mult =
		((unsigned __int128)(now.ns - first.ns) << parameters.time_shift) / (now.tsc - first.tsc);

	for (; mult > UINT32_MAX; mult >>= 1)
		parameters.time_shift--;
	parameters.time_mult = MAX(mult, 1);
	parameters.time_zero = now.ns - tsc_to_perf_ns(&parameters, now.tsc);
	return parameters;
}

struct error *timebase_open(Timebase **out)
{
	g_autoptr(Timebase) timebase = g_new0(Timebase, 1);
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1 };
	struct error *err = perf_buffer_open(attr, sched_getcpu(), -1, 0, &timebase->event);

	if (err)
		return err;
	timebase->looked_tsc = tsc_now();
	timebase->conversion.now = published_read(timebase);
	timebase->published = timebase->conversion.now.time_mult;
	timebase->suspended_ns = suspended_ns();
	timebase->first = clock_pair_read(CLOCK_MONOTONIC_RAW);
	if (!timebase->published) {
		g_usleep(FIRST_BASELINE_US);
		timebase->conversion.now = measure(timebase->first, clock_pair_read(CLOCK_MONOTONIC_RAW));
	}
	*out = g_steal_pointer(&timebase);
	return NULL;
}

void timebase_free(Timebase *timebase)
{
	if (timebase)
		perf_buffer_free(timebase->event);
	g_free(timebase);
}

bool timebase_is_published(const Timebase *timebase)
{
	return timebase->published;
}

struct perf_event_attr timebase_attr(const Timebase *timebase, struct perf_event_attr attr)
{
	/* NTP leaves this clock's rate alone. */
	attr.use_clockid = !timebase->published;
	attr.clockid = timebase->published ? 0 : CLOCK_MONOTONIC_RAW;
	return attr;
}

struct tsc_parameters timebase_parameters(Timebase *timebase)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timebase->lock);

	return timebase->conversion.now;
}

uint64_t timebase_ticks(Timebase *timebase, uint64_t duration_ns)
{
	struct tsc_parameters parameters = timebase_parameters(timebase);

	return tsc_ticks(&parameters, duration_ns);
}

static void published_follow(Timebase *timebase)
{
	struct tsc_parameters next = published_read(timebase);
	uint64_t now_tsc = tsc_now(), delay_ticks = tsc_ticks(&timebase->conversion.now, PUBLISHING_NS);
	uint64_t from_tsc = timebase->looked_tsc - MIN(timebase->looked_tsc, delay_ticks);

	timebase->jumped = timebase->jumped || now_tsc < from_tsc ||
			   !conversion_follow(&timebase->conversion, next, from_tsc, now_tsc);
	timebase->looked_tsc = now_tsc;
}

struct conversion timebase_conversion(Timebase *timebase)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timebase->lock);

	if (timebase->published)
		published_follow(timebase);
	return timebase->conversion;
}

bool timebase_refresh(Timebase *timebase)
{
	struct clock_pair now = clock_pair_read(CLOCK_MONOTONIC_RAW);

	if (now.tsc <= timebase->first.tsc || suspended_ns() > timebase->suspended_ns + SUSPEND_NS)
		return false;

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timebase->lock);

	if (timebase->published)
		published_follow(timebase);
	else
		timebase->conversion.now = measure(timebase->first, now);
	return !timebase->jumped;
}
