#include "decoder/formats/import/lldb.h"

#include <inttypes.h>

#include "decoder/code/space.h"
#include "decoder/formats/import/bare_pt.h"
#include "decoder/formats/import/host_elf.h"
#include "decoder/formats/import/json_field.h"
#include "decoder/formats/import/switches.h"

#define DEFAULT_KERNEL_ADDRESS 0xffffffff81000000
/* A switch record's header and the thread on its other side; the running thread and the time follow. */
#define SWITCH_BODY_BYTES 24

struct loader {
	struct import *import;
	Manifest *manifest;
	char *folder;
	bool per_cpu, has_triple;
	GHashTable *programs; /* the name of each process's first module, by pid */
	GHashTable *tids, *cpus, *running_pids;
	int32_t pid; /* of the process being read */
	uint32_t traces;
};

static bool has(const struct json_field *object, const char *key)
{
	return json_member(object, key).item;
}

static struct error *read_path(const struct loader *loader, const struct json_field *object, const char *key,
			       char **out)
{
	const char *name;
	struct error *err = json_text(object, key, &name);

	*out = g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(loader->folder, name, NULL);
	return err;
}

static struct error *open_file(const struct loader *loader, const struct json_field *object, const char *key,
			       Input **out)
{
	g_autofree char *path = NULL;

	return read_path(loader, object, key, &path) ?: json_blame(object, key, input_open(path, out));
}

static struct error *expect_word(const struct json_field *object, const char *key, const char *word)
{
	const char *text;
	struct error *err = json_text(object, key, &text);
	g_autofree char *trimmed = g_strstrip(g_strdup(text));

	if (err || g_ascii_strcasecmp(trimmed, word) == 0)
		return err;
	return json_blame(object, key, error_new("it must be \"%s\", not \"%.40s\"", word, text));
}

static struct error *read_cpu_info(Manifest *manifest, const struct json_field *root)
{
	struct json_field info = json_member(root, "cpuInfo");
	uint64_t family = 0, model = 0, stepping = 0;
	struct error *err = expect_word(&info, "vendor", "GenuineIntel");

	err = err ?: json_integer(&info, "family", UINT16_MAX, &family);
	err = err ?: json_integer(&info, "model", UINT8_MAX, &model);
	err = err ?: json_integer(&info, "stepping", UINT8_MAX, &stepping);
	manifest_set(&manifest->cpu_vendor, "GenuineIntel");
	manifest->cpu_family = family;
	manifest->cpu_model = model;
	manifest->cpu_stepping = stepping;
	return err;
}

static struct error *read_clock(const struct loader *loader, const struct json_field *root)
{
	struct json_field clock = json_member(root, "tscPerfZeroConversion");
	struct tsc_parameters *tsc = &loader->manifest->tsc;
	uint64_t mult = 0, shift = 0;

	if (!clock.item && !loader->per_cpu)
		return NULL;

	struct error *err = json_integer(&clock, "timeMult", UINT32_MAX, &mult);

	err = err ?: json_integer(&clock, "timeShift", TSC_MAX_SHIFT, &shift);
	err = err ?: json_integer(&clock, "timeZero", UINT64_MAX, &tsc->time_zero);
	tsc->time_mult = mult;
	tsc->time_shift = shift;
	return err || mult ? err : json_blame(&clock, "timeMult", error_new("it must not be 0"));
}

static struct error *read_uuid(const struct json_field *module, GByteArray *out)
{
	const char *text = "";
	struct error *err = has(module, "uuid") ? json_text(module, "uuid", &text) : NULL;

	for (const char *c = text; !err && *(c += strspn(c, "- ")); c += 2) {
		if (!g_ascii_isxdigit(c[0]) || !g_ascii_isxdigit(c[1]))
			return json_blame(module, "uuid",
					  error_new("\"%.60s\" is not a build id in hexadecimal", text));
		g_byte_array_append(
			out, &(uint8_t){ g_ascii_xdigit_value(c[0]) * 16 + g_ascii_xdigit_value(c[1]) }, 1);
	}
	return err;
}

static struct error *open_module(const struct loader *loader, const struct json_field *module,
				 const char *system_path, HostElf **out)
{
	const char *key = has(module, "file") ? "file" : "systemPath";
	g_autoptr(GByteArray) uuid = g_byte_array_new();
	g_autofree char *path = NULL;
	struct error *err = read_uuid(module, uuid) ?: read_path(loader, module, key, &path);
	/* For a file without a build id, LLDB makes one up from a CRC. */
	struct bytes build_id = { uuid->data, uuid->len == sizeof(uint32_t) ? 0 : uuid->len };

	if (err)
		return err;
	if (!has(module, "file") && g_path_is_absolute(system_path))
		return json_blame(module, key,
				  error_remedy(host_elf_find(loader->import, system_path, build_id, out),
					       "name a copy in \"file\", or give --sysroot"));
	return json_blame(module, key, host_elf_open(path, out))
		       ?: json_blame(module, "uuid", host_elf_check(*out, build_id));
}

static void note_triple(struct loader *loader, const char *triple)
{
	if (!loader->has_triple)
		manifest_set(&loader->manifest->triple, triple);
	loader->has_triple = true;
}

static struct error *read_module(void *context, const struct json_field *module)
{
	struct loader *loader = context;
	g_autoptr(HostElf) elf = NULL;
	const char *system_path;
	uint64_t address = 0;
	struct error *err = json_text(module, "systemPath", &system_path);

	err = err ?: json_integer(module, "loadAddress", UINT64_MAX, &address);
	err = err ?: open_module(loader, module, system_path, &elf);
	if (err)
		return err;
	note_triple(loader, host_elf_triple(elf));
	host_elf_map(elf, loader->import->draft, host_elf_add(elf, loader->import, system_path), loader->pid,
		     address);
	if (module->index == 0)
		g_hash_table_insert(loader->programs, GINT_TO_POINTER(loader->pid),
				    g_path_get_basename(system_path));
	return NULL;
}

/* Returns false if the thread is known already, or its process is not listed. */
static bool add_thread(struct loader *loader, int32_t pid, int32_t tid)
{
	const char *program = g_hash_table_lookup(loader->programs, GINT_TO_POINTER(pid));

	if (!program || tid <= 0 || !g_hash_table_add(loader->tids, GINT_TO_POINTER(tid)))
		return false;
	draft_add_state(loader->import->draft,
			&(struct record){ .kind = RECORD_TASK, .task = { pid, tid, .comm = program } });
	return true;
}

/* LLDB saves a buffer for each thread or CPU, also for those that ran too little to write a PSB. */
static struct error *read_trace(struct loader *loader, const struct json_field *owner, uint32_t lane)
{
	g_autoptr(Input) input = NULL;
	struct error *err = open_file(loader, owner, "iptTrace", &input);

	if (err)
		return err;
	err = bare_pt_add(loader->import, lane, input);
	if (err)
		g_ptr_array_add(loader->import->notes, g_strdup(err->message));
	else
		loader->traces++;
	error_free(err);
	return NULL;
}

static struct error *read_thread(void *context, const struct json_field *thread)
{
	struct loader *loader = context;
	uint64_t tid = 0;
	struct error *err = json_integer(thread, "tid", INT32_MAX, &tid);
	uint32_t lane = loader->traces;

	if (err)
		return err;
	if (!add_thread(loader, loader->pid, (int32_t)tid))
		return json_blame(thread, "tid", error_new(tid ? "it is listed twice" : "it must not be 0"));
	if (!has(thread, "iptTrace"))
		return NULL;
	if (loader->per_cpu)
		return json_blame(thread, "iptTrace",
				  error_new("a thread has no trace of its own where \"cpus\" is given"));
	err = read_trace(loader, thread, lane);
	if (loader->traces > lane)
		bare_pt_assign(loader->import, lane, loader->pid, (int32_t)tid);
	return err;
}

static struct error *read_triple(struct loader *loader, const struct json_field *process)
{
	const char *text;

	if (!has(process, "triple"))
		return NULL;

	struct error *err = json_text(process, "triple", &text);
	g_autofree char *triple = g_strstrip(g_ascii_strdown(text, -1));

	if (err || !*triple)
		return err;
	note_triple(loader, triple);
	return json_blame(process, "triple", triple_check(triple));
}

static struct error *read_process(void *context, const struct json_field *process)
{
	struct loader *loader = context;
	uint64_t pid = 0;
	struct error *err = json_integer(process, "pid", INT32_MAX, &pid) ?: read_triple(loader, process);

	if (err)
		return err;
	loader->pid = (int32_t)pid;
	if (!g_hash_table_insert(loader->programs, GINT_TO_POINTER(loader->pid), g_strdup("")))
		return json_blame(process, "pid", error_new("it is listed twice"));
	if (!has(process, "modules") || !has(process, "threads"))
		return json_blame(process, has(process, "modules") ? "threads" : "modules",
				  error_new("it is missing"));
	return json_each(process, "modules", read_module, loader)
		       ?: json_each(process, "threads", read_thread, loader);
}

static struct error *read_switches(struct loader *loader, const Input *input, uint32_t cpu)
{
	struct switches switches = switches_start(loader->import->draft, cpu);
	struct reader r = reader_over(input_bytes(input), "context switches");

	for (struct perf_event event; perf_event_read(&r, &event);) {
		if (event.type != PERF_RECORD_SWITCH_CPU_WIDE && event.type != PERF_RECORD_LOST)
			continue;
		if (event.body.size < SWITCH_BODY_BYTES)
			return error_new("%s has a record without a thread and a time, before offset %zu",
					 input_path(input), r.offset);
		/* LLDB reads these fields at fixed offsets, whatever follows them. */
		if (event.type == PERF_RECORD_SWITCH_CPU_WIDE)
			event.body.size = SWITCH_BODY_BYTES;
		perf_event_identify(&event, PERF_SAMPLE_TID | PERF_SAMPLE_TIME, &loader->manifest->tsc);
		add_thread(loader, event.pid, event.tid);
		g_hash_table_add(loader->running_pids, GINT_TO_POINTER(event.pid));
		switches_take(&switches, &event);
	}
	switches_finish(&switches);
	loader->manifest->end_tsc = MAX(loader->manifest->end_tsc, switches.last_tsc);
	if (reader_left(&r))
		return error_new("%s has no whole perf record at offset %zu", input_path(input), r.offset);
	return NULL;
}

static struct error *read_cpu(void *context, const struct json_field *cpu)
{
	struct loader *loader = context;
	g_autoptr(Input) input = NULL;
	uint64_t id = 0;
	struct error *err = json_integer(cpu, "id", MANIFEST_MAX_LANES - 1, &id);

	if (!err && !g_hash_table_add(loader->cpus, GUINT_TO_POINTER(id)))
		return json_blame(cpu, "id", error_new("CPU %" PRIu64 " is listed twice", id));
	err = err ?: open_file(loader, cpu, "contextSwitchTrace", &input);
	err = err ?: json_blame(cpu, "contextSwitchTrace", read_switches(loader, input, id));
	return err ?: read_trace(loader, cpu, id);
}

static struct error *read_kernel(struct loader *loader, const struct json_field *root)
{
	struct json_field kernel = json_member(root, "kernel");
	uint64_t address = DEFAULT_KERNEL_ADDRESS;
	g_autoptr(HostElf) elf = NULL;
	g_autofree char *path = NULL;

	if (!kernel.item)
		return NULL;
	if (!loader->per_cpu)
		return json_blame(root, "cpus", error_new("it is missing, and \"kernel\" needs it"));

	struct error *err = read_path(loader, &kernel, "file", &path)
				    ?: json_blame(&kernel, "file", host_elf_open(path, &elf));

	if (!err && has(&kernel, "loadAddress"))
		err = json_integer(&kernel, "loadAddress", UINT64_MAX, &address);
	if (err)
		return err;

	uint64_t stack_switch = host_elf_symbol(elf, "__switch_to_asm");

	loader->manifest->stack_switch_ip = stack_switch ? stack_switch - host_elf_base(elf) + address : 0;
	note_triple(loader, host_elf_triple(elf));
	uint64_t image = host_elf_add(elf, loader->import, "[kernel]");
	g_autoptr(GList) pids = ip_is_kernel(address) ? g_list_append(NULL, GINT_TO_POINTER(PID_KERNEL))
						      : g_hash_table_get_keys(loader->running_pids);

	/* A 32-bit kernel lies among the addresses that each process has to itself. */
	for (const GList *pid = pids; pid; pid = pid->next)
		host_elf_map(elf, loader->import->draft, image, GPOINTER_TO_INT(pid->data), address);
	return NULL;
}

static struct error *read_description(struct loader *loader, const struct json_field *root)
{
	if (!cJSON_IsObject(root->item))
		return error_new("it must hold one JSON object");
	manifest_set(&loader->manifest->source, "LLDB");
	loader->per_cpu = cJSON_GetArraySize(json_member(root, "cpus").item) > 0;
	/* Unless told not to, LLDB traces only the cgroup of its process. */
	loader->manifest->filtered = loader->per_cpu;

	struct error *err = expect_word(root, "type", "intel-pt") ?: read_cpu_info(loader->manifest, root);

	err = err ?: read_clock(loader, root);
	err = err ?: json_each(root, "processes", read_process, loader);
	err = err ?: json_each(root, "cpus", read_cpu, loader);
	err = err ?: read_kernel(loader, root);
	if (!has(root, "tscPerfZeroConversion"))
		import_assume_clock(loader->import);
	if (!err && !loader->traces)
		return error_new(
			"no thread or CPU has an \"iptTrace\" with a PSB packet, where decoding could start");
	if (!err && loader->per_cpu && !loader->manifest->timed)
		return json_blame(
			root, "cpus",
			error_new("their traces have no TSC packets, so they cannot be split into threads"));
	return err;
}

struct error *import_lldb(struct import *import, const Input *description)
{
	g_autoptr(cJSON) document = NULL;
	g_autofree char *folder = g_path_get_dirname(input_path(description));
	g_autoptr(GHashTable) programs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) cpus = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) running_pids = g_hash_table_new(NULL, NULL);
	struct loader loader = {
		import,	      draft_manifest(import->draft), folder, .programs = programs, .tids = tids,
		.cpus = cpus, .running_pids = running_pids
	};

	return json_parse_exact(input_bytes(description), &document)
		       ?: read_description(&loader, &(struct json_field){ .item = document });
}
