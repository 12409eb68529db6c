#include "recorder/pt_event.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "recorder/cpus.h"

/* A cgroup's event writes a record at every switch out of it. */
#define RECORDS_BYTES (256U << 10)
#define WATERMARKS 8

static struct error *open_explain(struct error *err, const struct pt_setup *setup, unsigned cpu)
{
	if (err->code == EBUSY) {
		error_free(err);
		return error_remedy(error_new("Intel PT is already in use on CPU %u", cpu),
				    "stop the other user of it: perf, a debugger, magic-trace or another "
				    "flightpt-rec (on older CPUs also any user of LBR or BTS)");
	}
	if (setup->cgroup_fd >= 0 && (err->code == ENOENT || err->code == EBADF))
		return error_remedy(err, "--cgroup takes a folder of a mounted cgroup tree; enable a "
					 "controller in its parent's cgroup.subtree_control");
	return err;
}

struct error *pt_event_open(const struct pt_setup *setup, unsigned cpu, PtEvent **out)
{
	g_autoptr(PtEvent) event = g_new0(PtEvent, 1);
	struct perf_event_attr attr = setup->attr;

	event->cpu = cpu;
	event->aux_bytes = setup->buffer_bytes;
	attr.aux_watermark = setup->overwrite ? 0 : setup->buffer_bytes / WATERMARKS;

	struct error *err = perf_buffer_open(attr, cpu, setup->cgroup_fd, RECORDS_BYTES, &event->records);

	if (err)
		return open_explain(err, setup, cpu);
	event->records->page->aux_offset = PAGE_BYTES + RECORDS_BYTES;
	event->records->page->aux_size = event->aux_bytes;
	/* A read-only mapping is what asks for overwriting. */
	err = perf_buffer_map(event->records, PAGE_BYTES + RECORDS_BYTES, event->aux_bytes,
			      setup->overwrite ? PROT_READ : PROT_READ | PROT_WRITE, (void **)&event->aux);
	if (!err)
		*out = g_steal_pointer(&event);
	return err;
}

void pt_event_free(PtEvent *event)
{
	if (!event)
		return;
	if (event->aux)
		munmap((void *)event->aux, event->aux_bytes);
	perf_buffer_free(event->records);
	g_free(event);
}

void pt_event_enable(PtEvent *event)
{
	ioctl(event->records->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void pt_event_disable(PtEvent *event)
{
	ioctl(event->records->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t pt_event_head(const PtEvent *event)
{
	/* Pairs with the kernel's perf_aux_output_end(). */
	return __atomic_load_n(&event->records->page->aux_head, __ATOMIC_ACQUIRE);
}

struct bytes pt_event_bytes(const PtEvent *event, uint64_t position, size_t size)
{
	size_t offset = position & (event->aux_bytes - 1);

	return (struct bytes){ event->aux + offset, MIN(size, event->aux_bytes - offset) };
}

static long own_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void set_real_time(bool on)
{
	struct sched_param parameters = { .sched_priority = on ? sched_get_priority_max(SCHED_FIFO) : 0 };

	sched_setscheduler(0, on ? SCHED_FIFO : SCHED_OTHER, &parameters);
}

/* Done from the CPU itself, the hole holds only our own instructions. Real time gets us there and keeps us
 * there. */
struct pt_hole pt_event_blink(PtEvent *event)
{
	struct cpus allowed, target = {};
	struct pt_hole hole;

	cpus_add(&target, event->cpu);
	sched_getaffinity(0, sizeof(allowed), allowed.bits);
	set_real_time(true);

	bool pinned = sched_setaffinity(0, sizeof(target), target.bits) == 0;
	long switches = own_switches();

	pt_event_disable(event);
	hole.start_tsc = tsc_now();
	hole.position = pt_event_head(event);
	pt_event_enable(event);
	hole.end_tsc = tsc_now();
	hole.hides_others = !pinned || own_switches() != switches;
	sched_setaffinity(0, sizeof(allowed), allowed.bits);
	set_real_time(false);
	return hole;
}
