#include "recorder/proc_scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "recorder/folder.h"
#include "recorder/kernel_file.h"

GArray *proc_list(void)
{
	return folder_numbers(AT_FDCWD, "/proc", "");
}

/* The last id of a line such as "NSpid:\t4021\t1", or 0 if it has only one. */
static int32_t inner_id(const char *status, const char *label)
{
	const char *line = strstr(status, label);
	const char *first = line ? line + strlen(label) : "";
	const char *tab = memrchr(first, '\t', strcspn(first, "\n"));

	return tab ? (int32_t)strtol(tab, NULL, 10) : 0;
}

static bool thread_scan(int32_t pid, int32_t tid, uint64_t tsc, GPtrArray *events)
{
	g_autofree char *comm = kernel_file_text("/proc/%d/task/%d/comm", pid, tid);
	g_autofree char *status = kernel_file_text("/proc/%d/task/%d/status", pid, tid);

	if (!comm || !status || strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX"))
		return false;

	struct event *event = event_new(EVENT_RECORD, tsc, bytes_of_text(comm));

	event->record.kind = RECORD_TASK;
	event->record.task =
		(struct task_record){ pid, tid, inner_id(status, "\nNStgid:\t"),
				      inner_id(status, "\nNSpid:\t"), (const char *)event->storage };
	g_ptr_array_add(events, event);
	return true;
}

static void map_line_scan(const char *line, int32_t pid, int32_t tid, uint64_t tsc, GPtrArray *events)
{
	uint64_t start, end, offset, inode;
	unsigned major, minor;
	char modes[5];
	int path;

	// NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel prints these widths
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &start, &end, modes,
		   &offset, &major, &minor, &inode, &path) != 7 ||
	    modes[2] != 'x' || (int64_t)start < 0)
		return;

	struct event *event = event_new(EVENT_MAP, tsc, bytes_of_text(line + path));

	event->record.kind = RECORD_MAP;
	event->record.map = (struct map_record){ pid, start, end - start, offset, 0 };
	event->file = (struct mapped_file){ .tid = tid,
					    .start = start,
					    .size_bytes = end - start,
					    .device = makedev(major, minor),
					    .inode = inode,
					    .path = (const char *)event->storage };
	g_ptr_array_add(events, event);
}

void proc_scan(int32_t pid, uint64_t tsc, bool with_maps, GPtrArray *events)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GArray) tids = folder_numbers(AT_FDCWD, folder, "");
	int32_t living_tid = 0;

	for (size_t i = 0; i < tids->len; i++) {
		int32_t tid = (int32_t)g_array_index(tids, uint64_t, i);

		if (thread_scan(pid, tid, tsc, events) && (!living_tid || tid == pid))
			living_tid = tid;
	}

	/* The first thread's maps are empty once it has exited. */
	g_autofree char *maps =
		with_maps && living_tid ? kernel_file_text("/proc/%d/maps", living_tid) : NULL;

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
		map_line_scan(line, pid, living_tid, tsc, events);
}
