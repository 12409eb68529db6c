#include "recorder/recording.h"

#include <fcntl.h>
#include <inttypes.h>

#include "recorder/descriptor.h"
#include "recorder/kcore.h"
#include "recorder/log.h"
#include "recorder/privileges.h"
#include "recorder/pt_pmu.h"

#define SERVICE_CPU_BUDGET_PERCENT 50

struct Recording {
	const Options *options;
	Manifest *description;
	struct lane_setup setup;
	struct cpu_budget budget;
	State *state;
	GMutex orders_lock; /* held while lanes get orders, or are added */
	GMutex lanes_lock;
	GPtrArray *lanes;
	struct cpus seen, possible;
	bool stopped;
	_Atomic bool clock_broke;
	uint64_t ticks;
	uint32_t described_mult; /* the rate in the ring's manifest */
	struct rate cpu_ns; /* under lanes_lock */
};

static struct error *cpus_check(const struct cpus *chosen)
{
	struct cpus possible;
	struct error *err = cpus_of_machine("possible", &possible);

	for (unsigned cpu = 0; !err && cpu < MAX_CPUS; cpu++)
		if (cpus_has(chosen, cpu) && !cpus_has(&possible, cpu))
			return error_new("--cpus: this machine has no CPU %u", cpu);
	return err;
}

/* A snapshot goes through the ring, and one that outgrew it would evict itself. Code may take half of the
 * ring, and trace compresses to less than half. */
static struct error *buffers_check(const Options *options)
{
	uint64_t cpus = cpus_count(&options->cpus) ?: sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t all_bytes = cpus * options->buffer_bytes;

	if (!options->overwrite || all_bytes <= options->size_bytes)
		return NULL;
	return error_remedy(error_new("a snapshot of all CPUs' buffers would not fit in the ring"),
			    "raise --size to %" PRIu64 "M, or lower --buffer",
			    (all_bytes + (1 << 20) - 1) >> 20);
}

struct error *recording_check(const Options *options)
{
	g_autoptr(Kcore) kcore = NULL;

	return buffers_check(options) ?: (options->no_pt ? NULL : pt_pmu_check()) ?: privileges_check() ?: cpus_check(&options->cpus)
		       ?: options->no_pt || options->user ? NULL : kcore_open(&kcore);
}

static struct error *pt_configure(Recording *recording)
{
	const Options *options = recording->options;
	struct pt_setup *pt = &recording->setup.pt;

	pt->buffer_bytes = options->buffer_bytes;
	pt->overwrite = options->overwrite;
	if (options->cgroup) {
		pt->cgroup_fd = open(options->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (pt->cgroup_fd < 0)
			return error_errno(errno, "cannot open the cgroup %s", options->cgroup);
	}

	struct error *err = pt_pmu_configure(options, recording->description, &pt->attr);

	pt->attr = timebase_attr(recording->setup.timebase, pt->attr);
	return err;
}

static void budget_configure(Recording *recording)
{
	const Options *options = recording->options;
	uint64_t percent = options->cpu_budget_percent
				   ?: options_are_bounded(options) ? 100
								   : SERVICE_CPU_BUDGET_PERCENT;

	cpu_budget_init(&recording->budget, cpus_allowed_count() * (double)percent / 100);
	if (percent < 100 && !options->overwrite)
		recording->setup.budget = &recording->budget;
}

/* Opens a lane for each online CPU that has none. */
static struct error *lanes_add(Recording *recording)
{
	const Options *options = recording->options;
	struct cpus online;
	struct error *err = cpus_of_machine("online", &online);

	if (err || memcmp(&online, &recording->seen, sizeof(online)) == 0)
		return err;
	for (unsigned cpu = 0; !err && cpu < MAX_CPUS; cpu++) {
		if (!cpus_has(&online, cpu) || cpus_has(&recording->seen, cpu))
			continue;

		bool traced =
			!options->no_pt && (!cpus_count(&options->cpus) || cpus_has(&options->cpus, cpu));
		g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lanes_lock);
		Lane *lane = NULL;

		err = lane_open(&recording->setup, cpu, traced, !recording->state, &lane);
		if (!err) {
			g_ptr_array_add(recording->lanes, lane);
			cpus_add(&recording->seen, cpu);
		}
	}
	return err;
}

static void lanes_order(Recording *recording, size_t first, enum order order)
{
	for (size_t i = first; i < recording->lanes->len; i++)
		worker_order(lane_worker(recording->lanes->pdata[i]), order);
	for (size_t i = first; i < recording->lanes->len; i++)
		worker_await(lane_worker(recording->lanes->pdata[i]));
}

static void conversion_update(Recording *recording, Manifest *description)
{
	struct tsc_parameters now = timebase_parameters(recording->setup.timebase);

	description->tsc.time_mult = now.time_mult;
	description->tsc.time_shift = now.time_shift;
	description->tsc.time_zero = now.time_zero;
}

static struct error *epoch_describe(Recording *recording)
{
	g_autoptr(Manifest) description = manifest_copy(recording->description);

	conversion_update(recording, description);
	recording->described_mult = description->tsc.time_mult;
	return ring_describe_epoch(recording->setup.ring, description);
}

/* Attaching and opening patch the kernel, so they come before its text is copied, and PT comes last. */
static struct error *parts_open(Recording *recording, struct state_setup *state)
{
	const Options *options = recording->options;
	struct lane_setup *setup = &recording->setup;
	struct error *err =
		cpus_of_machine("possible", &recording->possible) ?: timebase_open(&setup->timebase);

	if (err)
		return err;
	machine_describe(recording->description);
	conversion_update(recording, recording->description);
	budget_configure(recording);
	err = (options->no_pt ? NULL : pt_configure(recording)) ?: probes_open(options->triggers, &setup->probes)
		      ?: ring_begin_epoch(setup->ring) ?: lanes_add(recording);
	state->probes = setup->probes;
	state->timebase = setup->timebase;
	return err ?: state_open(state, &recording->state);
}

struct error *recording_start(const Options *options, Ring *ring,
			      void (*on_trigger)(void *context, struct firing firing), void *context,
			      Recording **out)
{
	g_autoptr(Recording) recording = g_new(Recording, 1);
	struct state_setup state = { .ring = ring,
				     .user_code = !options->no_pt,
				     .kernel_code = !options->no_pt && !options->user,
				     .triggers = options->triggers,
				     .on_trigger = on_trigger,
				     .context = context };

	*recording = (Recording){ .options = options,
				  .description = manifest_new(),
				  .setup = { .ring = ring, .pt.cgroup_fd = -1 },
				  .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free) };

	struct error *err = parts_open(recording, &state);

	if (err)
		return err;
	state_flush(recording->state);
	cpu_budget_init(&recording->budget, recording->budget.cpus);
	lanes_order(recording, 0, ORDER_START);
	recording->description->stack_switch_ip = state_stack_switch_ip(recording->state);
	recording->description->origin_tsc = recording->description->start_tsc = tsc_now();
	err = epoch_describe(recording);
	if (!err)
		*out = g_steal_pointer(&recording);
	return err;
}

void recording_free(Recording *recording)
{
	if (!recording)
		return;
	if (recording->state && !recording->stopped) {
		lanes_order(recording, 0, ORDER_HOLD);
		lanes_order(recording, 0, ORDER_STOP);
		state_flush(recording->state);
	}
	g_ptr_array_unref(recording->lanes);
	state_free(recording->state);
	ring_sync(recording->setup.ring);
	probes_free(recording->setup.probes);
	timebase_free(recording->setup.timebase);
	fd_clear(&recording->setup.pt.cgroup_fd);
	manifest_free(recording->description);
	g_free(recording);
}

static void new_cpus_follow(Recording *recording)
{
	if (cpus_count(&recording->seen) == cpus_count(&recording->possible) ||
	    !g_mutex_trylock(&recording->orders_lock))
		return;

	size_t first = recording->lanes->len;

	if (!recording->stopped)
		log_error(lanes_add(recording));
	lanes_order(recording, first, ORDER_START);
	g_mutex_unlock(&recording->orders_lock);
}

/* A published conversion can be refined, and a measured one gets better as its baseline doubles. */
static bool description_is_stale(const Recording *recording)
{
	Timebase *timebase = recording->setup.timebase;

	if (timebase_is_published(timebase))
		return timebase_parameters(timebase).time_mult != recording->described_mult;
	return !(recording->ticks & (recording->ticks - 1));
}

bool recording_tick(Recording *recording)
{
	recording->clock_broke = !timebase_refresh(recording->setup.timebase);
	if (recording->clock_broke)
		return false;
	new_cpus_follow(recording);
	g_mutex_lock(&recording->lanes_lock);
	rate_update(&recording->cpu_ns, clock_now_ns(CLOCK_PROCESS_CPUTIME_ID));
	g_mutex_unlock(&recording->lanes_lock);
	recording->ticks++;
	if (description_is_stale(recording))
		log_error(epoch_describe(recording));
	return true;
}

static struct error *lanes_flush(Recording *recording, bool is_final, uint64_t *out_end_tsc)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->orders_lock);

	if (recording->stopped)
		return error_new("the recorder is stopping");
	/* The TSC may have started again, and then only the chunks know where the epoch ends. */
	*out_end_tsc = recording->clock_broke ? 0 : tsc_now();
	if (recording->options->overwrite)
		lanes_order(recording, 0, ORDER_HOLD);
	lanes_order(recording, 0, is_final ? ORDER_STOP : ORDER_FLUSH);
	recording->stopped = is_final;
	return NULL;
}

/* The trace is pinned first: the ring may wrap while its code is still being copied. */
static Excerpt *excerpt_take(Recording *recording)
{
	Pin *pin = ring_pin(recording->setup.ring);

	state_flush(recording->state);
	ring_pin_finish(recording->setup.ring, pin);
	return excerpt_new(pin);
}

struct error *recording_snapshot(Recording *recording, const struct snapshot_request *request, Excerpt **out,
				 double *out_seconds)
{
	g_autoptr(Manifest) description = manifest_copy(recording->description);
	struct error *err = lanes_flush(recording, request->is_final, &description->end_tsc);

	if (err)
		return err;

	g_autoptr(Excerpt) excerpt = excerpt_take(recording);

	conversion_update(recording, description);
	if (request->trigger.text) {
		uint64_t tsc = request->trigger.tsc,
			 before = tsc_ticks(&description->tsc, request->before_ns);

		g_free(description->trigger);
		description->trigger = g_strdup(request->trigger.text);
		description->trigger_tsc = tsc;
		if (request->before_ns)
			description->start_tsc = MAX(description->start_tsc, tsc - MIN(tsc, before));
	}
	err = excerpt_select(excerpt, description, request->last_ns);
	if (err)
		return err;
	*out_seconds = tsc_seconds(&description->tsc, description->start_tsc, description->end_tsc);
	*out = g_steal_pointer(&excerpt);
	return NULL;
}

void recording_trigger(Recording *recording, const char *text)
{
	state_trigger(recording->state, text);
}

const Manifest *recording_description(const Recording *recording)
{
	return recording->description;
}

struct recording_figures recording_figures(Recording *recording)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lanes_lock);
	GArray *lanes = g_array_new(FALSE, FALSE, sizeof(struct lane_figures));

	for (size_t i = 0; i < recording->lanes->len; i++) {
		struct lane_figures figures = lane_figures(recording->lanes->pdata[i]);

		g_array_append_val(lanes, figures);
	}
	return (struct recording_figures){ tsc_now(), lanes, state_figures(recording->state),
					   ring_usage(recording->setup.ring),
					   recording->cpu_ns.per_second / 1e9 };
}
