#include "recorder/probes.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "bpf/recorder.skel.h"
#include "recorder/descriptor.h"
#include "recorder/elf_file.h"
#include "recorder/mapped_file.h"
#include "recorder/privileges.h"
#include "recorder/trigger.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define MAX_WAITS 65536

struct Probes {
	struct recorder_bpf *bpf;
	GPtrArray *uprobes;
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_WARN && getenv("FLIGHTPT_DEBUG_BPF") ? vfprintf(stderr, format, arguments) : 0;
}

static void triggers_configure(struct recorder_bpf *bpf, const GPtrArray *triggers)
{
	bool uses[TRIGGER_RUNQUEUE + 1] = {};

	for (size_t i = 0; i < triggers->len; i++) {
		const struct trigger *trigger = triggers->pdata[i];

		bpf->rodata->thresholds_ns[i] = trigger->threshold_ns;
		/* The shortest wait includes the others. */
		if (trigger->kind == TRIGGER_RUNQUEUE &&
		    (!uses[TRIGGER_RUNQUEUE] ||
		     trigger->threshold_ns < bpf->rodata->thresholds_ns[bpf->rodata->runqueue_trigger]))
			bpf->rodata->runqueue_trigger = i;
		uses[trigger->kind] = true;
	}
	bpf_program__set_autoload(bpf->progs.on_call, uses[TRIGGER_CALL]);
	bpf_program__set_autoload(bpf->progs.on_timed_call, uses[TRIGGER_SLOW]);
	bpf_program__set_autoload(bpf->progs.on_timed_return, uses[TRIGGER_SLOW]);
	bpf_program__set_autoload(bpf->progs.on_queue_wakeup, uses[TRIGGER_RUNQUEUE]);
	bpf_program__set_autoload(bpf->progs.on_queue_switch, uses[TRIGGER_RUNQUEUE]);
	if (uses[TRIGGER_SLOW] || uses[TRIGGER_RUNQUEUE])
		bpf_map__set_max_entries(bpf->maps.waits, MAX_WAITS);
}

static struct error *programs_load(Probes *probes, const GPtrArray *triggers, bool blind)
{
	recorder_bpf__destroy(probes->bpf);

	struct recorder_bpf *bpf = probes->bpf = recorder_bpf__open();

	if (!bpf)
		return error_errno(errno, "cannot open the BPF programs");
	bpf->rodata->recorder_pid = getpid();
	bpf_program__set_autoload(bpf->progs.on_waking, !blind);
	bpf_program__set_autoload(bpf->progs.on_waking_blind, blind);
	/* A kernel can be built without modules. */
	bpf_program__set_autoload(bpf->progs.on_module, access("/proc/modules", F_OK) == 0);
	triggers_configure(bpf, triggers);
	if (recorder_bpf__load(bpf) == 0)
		return NULL;
	return privileges_explain(
		error_remedy(error_errno(errno, "the kernel refuses the BPF programs"),
			     "they need Linux 5.15 or later; FLIGHTPT_DEBUG_BPF=1 shows its reasons"));
}

struct lookup {
	int fd;
	const char *function;
	uint64_t offset;
};

static void *function_look_up(void *data)
{
	struct lookup *lookup = data;

	privileges_drop();

	g_autoptr(Elf) elf = elf_file_open(lookup->fd);

	return elf ? elf_function_offset(elf, lookup->function, &lookup->offset)
		   : error_new("it is not an ELF file");
}

static struct error *uprobe_attach(Probes *probes, struct bpf_program *program, const struct lookup *place,
				   size_t index)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", place->fd);
	struct bpf_uprobe_opts options = { .sz = sizeof(options),
					   .bpf_cookie = index,
					   .retprobe = program == probes->bpf->progs.on_timed_return };
	struct bpf_link *link = bpf_program__attach_uprobe_opts(program, -1, path, place->offset, &options);

	if (!link)
		return error_errno(errno, "cannot set a uprobe");
	g_ptr_array_add(probes->uprobes, link);
	return NULL;
}

static struct error *function_watch(Probes *probes, const struct trigger *trigger, size_t index)
{
	g_autofree char *on_path =
		strchr(trigger->binary, '/') ? NULL : g_find_program_in_path(trigger->binary);
	AUTO_FD place_fd = open(on_path ?: trigger->binary, O_PATH | O_CLOEXEC);
	AUTO_FD fd = -1;
	struct error *err =
		place_fd < 0 ? error_errno(errno, "cannot open it") : regular_file_reopen(place_fd, &fd);
	struct lookup lookup = { .fd = fd, .function = trigger->function };

	err = err ?: g_thread_join(g_thread_new("flightpt-elf", function_look_up, &lookup));
	if (trigger->kind == TRIGGER_CALL)
		return err ?: uprobe_attach(probes, probes->bpf->progs.on_call, &lookup, index);
	return err ?: uprobe_attach(probes, probes->bpf->progs.on_timed_return, &lookup, index)
		   ?: uprobe_attach(probes, probes->bpf->progs.on_timed_call, &lookup, index);
}

static struct error *programs_attach(Probes *probes, const GPtrArray *triggers)
{
	struct error *err = NULL;

	if (recorder_bpf__attach(probes->bpf) < 0)
		return privileges_explain(error_errno(errno, "cannot attach the BPF programs"));
	for (size_t i = 0; !err && i < triggers->len; i++) {
		const struct trigger *trigger = triggers->pdata[i];

		if (trigger->binary)
			err = error_context(function_watch(probes, trigger, i), "--on %s: %s", trigger->text,
					    trigger->binary);
	}
	return err;
}

static void link_free(void *link)
{
	bpf_link__destroy(link);
}

struct error *probes_open(const GPtrArray *triggers, Probes **out)
{
	g_autoptr(Probes) probes = g_new0(Probes, 1);

	probes->uprobes = g_ptr_array_new_with_free_func(link_free);
	libbpf_set_print(print_if_debugging);
	if (access(KERNEL_BTF, R_OK) < 0)
		return error_remedy(
			error_errno(errno, "cannot read " KERNEL_BTF),
			"use a kernel built with CONFIG_DEBUG_INFO_BTF, as distributions' kernels are");

	struct error *err = programs_load(probes, triggers, false);

	if (err && err->code == ENOENT) {
		error_free(err);
		err = programs_load(probes, triggers, true);
	}
	err = err ?: programs_attach(probes, triggers);
	if (!err)
		*out = g_steal_pointer(&probes);
	return err;
}

void probes_free(Probes *probes)
{
	if (!probes)
		return;
	g_ptr_array_unref(probes->uprobes);
	recorder_bpf__destroy(probes->bpf);
	g_free(probes);
}

struct error *probes_connect(Probes *probes, enum outlet outlet, unsigned cpu, struct perf_event_attr attr,
			     size_t data_bytes, PerfBuffer **out)
{
	struct bpf_map *map =
		outlet == OUTLET_SCHEDULE ? probes->bpf->maps.schedule : probes->bpf->maps.notices;
	g_autoptr(PerfBuffer) buffer = NULL;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	attr.sample_type = PERF_SAMPLE_RAW;
	attr.sample_period = 1;
	attr.watermark = 1;

	struct error *err = perf_buffer_open(attr, cpu, -1, data_bytes, &buffer);

	if (err)
		return err;
	if (bpf_map_update_elem(bpf_map__fd(map), &cpu, &buffer->fd, BPF_ANY) < 0)
		return error_errno(errno, "cannot give CPU %u's buffer to the BPF programs", cpu);
	*out = g_steal_pointer(&buffer);
	return NULL;
}

enum cpu_state probes_roll_call(Probes *probes, enum outlet outlet, unsigned cpu)
{
	uint64_t argument = outlet;
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = &argument,
					 .ctx_size_in = sizeof(argument),
					 .flags = BPF_F_TEST_RUN_ON_CPU,
					 .cpu = cpu };

	if (bpf_prog_test_run_opts(bpf_program__fd(probes->bpf->progs.roll_call), &run) < 0)
		return CPU_OFFLINE;
	return (int)run.retval == -ENOENT || (int)run.retval == -EOPNOTSUPP ? CPU_SILENT : CPU_ANSWERS;
}

int32_t probes_elder(Probes *probes, int32_t pid)
{
	int32_t elder = 0;

	bpf_map_lookup_elem(bpf_map__fd(probes->bpf->maps.elders), &pid, &elder);
	return elder;
}
