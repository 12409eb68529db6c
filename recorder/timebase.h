/* Turns the kernel's time stamps into TSC values. Any thread. */
#pragma once

#include <time.h>
#include <x86intrin.h>

#include "recorder/conversion.h"
#include "recorder/perf_buffer.h"

typedef struct Timebase Timebase;

static inline uint64_t tsc_now(void)
{
	_mm_lfence();
	return __rdtsc();
}

static inline uint64_t tsc_ticks(const struct tsc_parameters *parameters, uint64_t duration_ns)
{
	return MIN(((unsigned __int128)duration_ns << parameters->time_shift) / parameters->time_mult,
		   INT64_MAX);
}

static inline double tsc_seconds(const struct tsc_parameters *parameters, uint64_t from_tsc, uint64_t to_tsc)
{
	return (double)(tsc_to_perf_ns(parameters, MAX(from_tsc, to_tsc)) -
			tsc_to_perf_ns(parameters, from_tsc)) /
	       1e9;
}

uint64_t clock_now_ns(clockid_t clock);

struct clock_pair {
	uint64_t tsc, ns;
};

/* Both at one moment, as nearly as they can be read. */
struct clock_pair clock_pair_read(clockid_t clock);

[[nodiscard]] struct error *timebase_open(Timebase **out);
void timebase_free(Timebase *timebase);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timebase, timebase_free)

/* False where the kernel publishes no conversion, so that the recorder measures one. */
bool timebase_is_published(const Timebase *timebase);

/* Makes an event stamp its records with the clock that timebase_conversion() converts. */
struct perf_event_attr timebase_attr(const Timebase *timebase, struct perf_event_attr attr);

/* For the stamps up to now. A measured one is best for recent stamps. */
struct conversion timebase_conversion(Timebase *timebase);
/* The three time_ fields of the last conversion. */
struct tsc_parameters timebase_parameters(Timebase *timebase);

uint64_t timebase_ticks(Timebase *timebase, uint64_t duration_ns);

/* Call it a few times a second, from one thread. False if the clock broke: a suspend, or a TSC gone bad. */
bool timebase_refresh(Timebase *timebase);
