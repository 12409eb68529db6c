#include "recorder/timebase.h"

#include <sched.h>

#define PAIR_ATTEMPTS 8
#define FIRST_BASELINE_US 20000
#define BREAK_NS 1000
/* Closing an event starts an RCU grace period, whose thread cuts into time slices on every CPU. */
#define REFRESHES_PER_CHECK 8
#define SUSPEND_NS (100 * NS_PER_MS)

struct Timebase {
	GMutex lock;
	struct tsc_parameters parameters;
	bool published;
	struct clock_pair first;
	uint64_t suspended_ns;
	unsigned refreshes;
};

uint64_t clock_now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

struct clock_pair clock_pair_read(clockid_t clock)
{
	struct clock_pair best = { 0 };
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

/* The kernel fills a page only when it is mapped or scheduled, so this takes a new event. time_mult may be 0.
 */
static struct error *published_read(struct tsc_parameters *out)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1 };
	g_autoptr(PerfBuffer) buffer = NULL;
	struct error *err = perf_buffer_open(attr, sched_getcpu(), -1, 0, &buffer);

	*out = (struct tsc_parameters){ 0 };
	if (!err && buffer->page->cap_user_time_zero)
		*out = (struct tsc_parameters){ .time_mult = buffer->page->time_mult,
						.time_shift = buffer->page->time_shift,
						.time_zero = buffer->page->time_zero };
	return err;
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
	struct error *err = published_read(&timebase->parameters);

	if (err)
		return err;
	timebase->published = timebase->parameters.time_mult;
	timebase->suspended_ns = suspended_ns();
	timebase->first = clock_pair_read(CLOCK_MONOTONIC_RAW);
	if (!timebase->published) {
		g_usleep(FIRST_BASELINE_US);
		timebase->parameters = measure(timebase->first, clock_pair_read(CLOCK_MONOTONIC_RAW));
	}
	*out = g_steal_pointer(&timebase);
	return NULL;
}

void timebase_free(Timebase *timebase)
{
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

	return timebase->parameters;
}

uint64_t timebase_ticks(Timebase *timebase, uint64_t duration_ns)
{
	struct tsc_parameters parameters = timebase_parameters(timebase);

	return tsc_ticks(&parameters, duration_ns);
}

static bool published_holds(const Timebase *timebase, uint64_t tsc)
{
	struct tsc_parameters now;
	struct error *err = published_read(&now);

	/* Such as this CPU going offline: the next refresh will tell. */
	if (err) {
		error_free(err);
		return true;
	}
	return now.time_mult &&
	       llabs((int64_t)(tsc_to_perf_ns(&now, tsc) - tsc_to_perf_ns(&timebase->parameters, tsc))) <
		       BREAK_NS;
}

bool timebase_refresh(Timebase *timebase)
{
	struct clock_pair now = clock_pair_read(CLOCK_MONOTONIC_RAW);

	if (now.tsc <= timebase->first.tsc || suspended_ns() > timebase->suspended_ns + SUSPEND_NS)
		return false;
	if (timebase->published)
		return ++timebase->refreshes % REFRESHES_PER_CHECK || published_holds(timebase, now.tsc);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timebase->lock);

	timebase->parameters = measure(timebase->first, now);
	return true;
}
