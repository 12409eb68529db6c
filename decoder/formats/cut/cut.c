#include "decoder/formats/cut/cut.h"

static void describe(Manifest *manifest, const struct selection *selection)
{
	manifest->start_tsc = MAX(manifest->start_tsc, selection->from_tsc);
	manifest->end_tsc = MIN(manifest->end_tsc, selection->to_tsc);
	if (!selection_picks_threads(selection))
		return;
	/* The kernel's trace now starts and stops inside each time slice, as when a cgroup is traced. */
	manifest->filtered |= manifest->traces_kernel;
	manifest->stack_switch_ip = 0;
	manifest->pt_config |= PT_CONFIG_NORETCOMP;
	manifest_set(&manifest->trigger, "");
}

struct error *cut_save(Workers *workers, Symbols *symbols, const struct selection *selection,
		       const char *path)
{
	const Trace *trace = workers_trace(workers);
	g_autoptr(Draft) draft = draft_new(trace->manifest);
	g_autoptr(Usage) usage = usage_new(trace);
	const struct cut cut = { trace, workers, selection, draft, usage };
	Manifest *manifest = draft_manifest(draft);

	describe(manifest, selection);
	if (manifest->start_tsc > manifest->end_tsc)
		return error_remedy(error_new("the selected time lies outside the bundle"),
				    "`flightpt info` shows its length");
	if (!selection_picks_threads(selection)) {
		cut_copy_state(&cut, cut_copy_window(&cut));
	} else if (cut_encode_threads(&cut, symbols)) {
		cut_mask_schedule(&cut);
		cut_copy_state(&cut, manifest->end_tsc);
	} else {
		return error_remedy(error_new("no selected thread ran in the selected time"),
				    "`flightpt threads` lists those that did");
	}
	return draft_save(draft, path);
}
