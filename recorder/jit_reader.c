#include "recorder/jit_reader.h"

#include <fnmatch.h>

#include "recorder/descriptor.h"
#include "recorder/jitdump.h"
#include "recorder/log.h"
#include "recorder/privileges.h"
#include "recorder/worker.h"

/* A thread each, so that a file which hangs holds up no other. */
#define MAX_DUMPS 256
/* The recorder holds a process's code in memory, so one tenant must not announce without end. */
#define MAX_CODE_BYTES_PER_PROCESS (256U << 20)
#define SMALL_WINDOW_BYTES (256U << 10)
#define SETTLING_PATIENCE_US (10 * G_TIME_SPAN_SECOND)

/* Counted, since a thread that hangs in a file system outlives the owner. */
struct JitReader {
	GMutex lock;
	GCond changed;
	Timebase *timebase; /* NULL once the owner is gone */
	GAsyncQueue *inbox;
	GPtrArray *dumps;
	uint64_t round; /* counts the calls to settle */
};

struct dump {
	JitReader *reader;
	int32_t pid;
	struct mapped_file file;
	bool ended, hung;
	uint64_t round; /* the last that it has answered */
	/* Its thread's own. */
	struct jitdump format;
	struct tsc_parameters tsc;
	struct clock_pair now;
	uint64_t code_bytes;
};

static void reader_clear(void *data)
{
	JitReader *reader = data;

	g_async_queue_unref(reader->inbox);
	g_ptr_array_unref(reader->dumps);
}

static uint64_t stamp_tsc(const struct dump *dump, uint64_t stamp)
{
	if (dump->format.stamps_are_tsc)
		return MIN(stamp, dump->now.tsc);

	return dump->now.tsc -
	       MIN(tsc_ticks(&dump->tsc, dump->now.ns - MIN(stamp, dump->now.ns)), dump->now.tsc);
}

static void load_post(void *context, const struct record *load)
{
	struct dump *dump = context;
	size_t name_size = strlen(load->code.name) + 1;
	struct event *event = g_malloc0(sizeof(*event) + name_size + load->code.bytes.size);

	memcpy(event->storage, load->code.name, name_size);
	memcpy(event->storage + name_size, load->code.bytes.data, load->code.bytes.size);
	event->record = (struct record){ RECORD_CODE, stamp_tsc(dump, load->tsc),
					 .code = { dump->pid,
						   load->code.start,
						   (const char *)event->storage,
						   { event->storage + name_size, load->code.bytes.size } } };
	dump->code_bytes += sizeof(*event) + name_size + load->code.bytes.size;
	g_async_queue_push(dump->reader->inbox, event);
}

static struct error *dump_read(struct dump *dump, int fd)
{
	for (size_t window_bytes = SMALL_WINDOW_BYTES;;) {
		g_autofree uint8_t *window = g_malloc(window_bytes);
		uint64_t offset = dump->format.offset;
		ssize_t size = pread(fd, window, window_bytes, (off_t)offset);

		if (size < 0)
			return error_errno(errno, "cannot read it");
		dump->now = clock_pair_read(CLOCK_MONOTONIC);

		struct error *err = jitdump_parse(&dump->format, (struct bytes){ window, size },
						  (struct record_sink){ load_post, dump });

		if (!err && dump->code_bytes > MAX_CODE_BYTES_PER_PROCESS)
			return error_new("it announces more than %u MiB of code",
					 MAX_CODE_BYTES_PER_PROCESS >> 20);
		if (err || (dump->format.offset == offset && (size_t)size < window_bytes))
			return err;
		window_bytes = dump->format.offset == offset ? JITDUMP_MAX_RECORD_BYTES : SMALL_WINDOW_BYTES;
	}
}

static struct error *dump_follow(struct dump *dump, int fd)
{
	JitReader *reader = dump->reader;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);

	while (reader->timebase) {
		uint64_t round = reader->round;
		bool ended = dump->ended;

		dump->tsc = timebase_parameters(reader->timebase);
		g_mutex_unlock(&reader->lock);
		struct error *err = dump_read(dump, fd);

		g_mutex_lock(&reader->lock);
		if (err || ended)
			return err;
		dump->round = round;
		dump->hung = false;
		g_cond_broadcast(&reader->changed);
		for (int64_t deadline_us = g_get_monotonic_time() + TICK_MS * G_TIME_SPAN_MILLISECOND;
		     round == reader->round &&
		     g_cond_wait_until(&reader->changed, &reader->lock, deadline_us);)
			continue;
	}
	return NULL;
}

static void *dump_main(void *data)
{
	g_autofree struct dump *dump = data;
	g_autofree const char *path = dump->file.path;
	JitReader *reader = dump->reader;
	struct stat status;
	AUTO_FD path_fd = -1;
	AUTO_FD fd = -1;
	struct error *err =
		mapped_file_find(&dump->file, &status, &path_fd) ?: regular_file_reopen(path_fd, &fd);

	privileges_drop();
	log_error(error_context(err ?: dump_follow(dump, fd), "%s of process %d", path, dump->pid));
	g_mutex_lock(&reader->lock);
	g_ptr_array_remove_fast(reader->dumps, dump);
	g_cond_broadcast(&reader->changed);
	g_mutex_unlock(&reader->lock);
	g_atomic_rc_box_release_full(reader, reader_clear);
	return NULL;
}

JitReader *jit_reader_new(Timebase *timebase, GAsyncQueue *inbox)
{
	JitReader *reader = g_atomic_rc_box_new0(JitReader);

	reader->timebase = timebase;
	reader->inbox = g_async_queue_ref(inbox);
	reader->dumps = g_ptr_array_new();
	return reader;
}

void jit_reader_free(JitReader *reader)
{
	g_mutex_lock(&reader->lock);
	reader->timebase = NULL;
	g_mutex_unlock(&reader->lock);
	g_atomic_rc_box_release_full(reader, reader_clear);
}

static struct dump *dump_of(const JitReader *reader, int32_t pid)
{
	for (size_t i = 0; i < reader->dumps->len; i++) {
		struct dump *dump = reader->dumps->pdata[i];

		if (dump->pid == pid && !dump->ended)
			return dump;
	}
	return NULL;
}

bool jit_reader_offer(JitReader *reader, int32_t pid, const struct mapped_file *file)
{
	if (!strstr(file->path, "/jit-") || fnmatch("*/jit-[0-9]*.dump*", file->path, 0) != 0)
		return false;

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);

	if (dump_of(reader, pid) || reader->dumps->len == MAX_DUMPS)
		return true;

	struct dump *dump = g_new(struct dump, 1);

	*dump = (struct dump){ g_atomic_rc_box_acquire(reader), pid, .file = *file };
	dump->file.path = g_strdup(file->path);
	dump->file.wall_ns = 0; /* it is meant to change */
	g_ptr_array_add(reader->dumps, dump);
	g_thread_unref(g_thread_new("flightpt-jit", dump_main, dump));
	return true;
}

void jit_reader_end(JitReader *reader, int32_t pid)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
	struct dump *dump = dump_of(reader, pid);

	if (dump)
		dump->ended = true;
}

void jit_reader_settle(JitReader *reader)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
	int64_t deadline_us = g_get_monotonic_time() + SETTLING_PATIENCE_US;
	uint64_t round = ++reader->round;

	g_cond_broadcast(&reader->changed);
	for (size_t i = 0; i < reader->dumps->len;) {
		struct dump *dump = reader->dumps->pdata[i++];

		if (dump->round >= round || dump->hung)
			continue;
		dump->hung = g_get_monotonic_time() >= deadline_us;
		g_cond_wait_until(&reader->changed, &reader->lock, deadline_us);
		i = 0;
	}
}
