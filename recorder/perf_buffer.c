#include "recorder/perf_buffer.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/privileges.h"

struct error *perf_buffer_map(const PerfBuffer *buffer, size_t offset, size_t size, int protection,
			      void **out)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, buffer->fd, (off_t)offset);

	if (memory != MAP_FAILED) {
		*out = memory;
		return NULL;
	}

	struct error *err = error_errno(errno, "cannot map a buffer of %zu KiB", size >> 10);

	return error_remedy(err, err->code == EPERM
					 ? "grant CAP_IPC_LOCK, or raise the limit on locked memory"
					 : "free some memory, or lower --buffer");
}

struct error *perf_buffer_open(struct perf_event_attr attr, unsigned cpu, int cgroup_fd, size_t data_bytes,
			       PerfBuffer **out)
{
	g_autoptr(PerfBuffer) buffer = g_new0(PerfBuffer, 1);
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);

	attr.size = sizeof(attr);
	attr.sample_type |= PERF_SAMPLE_TIME;
	attr.sample_id_all = 1;
	buffer->data_bytes = data_bytes;
	buffer->fd = (int)syscall(SYS_perf_event_open, &attr, cgroup_fd, cpu, -1, flags);
	if (buffer->fd < 0)
		return privileges_explain(error_errno(errno, "cannot open a perf event on CPU %u", cpu));

	struct error *err = perf_buffer_map(buffer, 0, PAGE_BYTES + data_bytes, PROT_READ | PROT_WRITE,
					    (void **)&buffer->page);

	if (!err)
		*out = g_steal_pointer(&buffer);
	return err;
}

void perf_buffer_free(PerfBuffer *buffer)
{
	if (!buffer)
		return;
	if (buffer->page)
		munmap(buffer->page, PAGE_BYTES + buffer->data_bytes);
	if (buffer->fd >= 0)
		close(buffer->fd);
	g_free(buffer->seam);
	g_free(buffer);
}

static const struct perf_event_header *header_at(PerfBuffer *buffer, uint64_t position)
{
	const uint8_t *data = (const uint8_t *)buffer->page + PAGE_BYTES;
	size_t offset = position & (buffer->data_bytes - 1), room = buffer->data_bytes - offset;
	const struct perf_event_header *header = (const void *)(data + offset);

	if (header->size <= room)
		return header;
	buffer->seam = g_realloc(buffer->seam, header->size);
	memcpy(buffer->seam, header, room);
	memcpy(buffer->seam + room, data, header->size - room);
	return (const void *)buffer->seam;
}

/* A sample is {time, size, raw data}; every other record ends in its time. */
static struct perf_record record_of(const struct perf_event_header *header)
{
	struct reader r = reader_over((struct bytes){ (const uint8_t *)header, header->size }, "perf record");
	struct perf_record record = { .type = header->type, .misc = header->misc };

	reader_bytes(&r, sizeof(*header));
	if (header->type == PERF_RECORD_SAMPLE) {
		record.time_ns = reader_le64(&r);
		record.body = reader_bytes(&r, reader_le32(&r));
	} else {
		record.body = reader_bytes(&r, reader_left(&r) - sizeof(uint64_t));
		record.time_ns = reader_le64(&r);
	}
	return record;
}

void perf_buffer_drain(PerfBuffer *buffer, void (*visit)(void *context, const struct perf_record *record),
		       void *context)
{
	/* Pairs with the kernel's perf_output_put_handle(), as the release does with its read of the tail. */
	uint64_t head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t tail = buffer->page->data_tail; tail != head;) {
		const struct perf_event_header *header = header_at(buffer, tail);
		struct perf_record record = record_of(header);

		visit(context, &record);
		tail += header->size;
	}
	__atomic_store_n(&buffer->page->data_tail, head, __ATOMIC_RELEASE);
}
