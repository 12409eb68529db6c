#include "recorder/images.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "bundle/file.h"
#include "recorder/descriptor.h"
#include "recorder/job_pool.h"

/* For each file system. */
#define OPENING_THREADS 3
#define COPYING_THREADS 2
#define MAX_WAITING 16384
/* A file that waits to be copied is open, and the ring needs descriptors too. */
#define DESCRIPTOR_SHARE 8
#define OPENING_PATIENCE_US (250 * G_TIME_SPAN_MILLISECOND)
#define SETTLING_PATIENCE_US (3 * G_TIME_SPAN_SECOND)
#define VDSO "[vdso]"
#define VDSO_MAX_BYTES (1U << 20)

struct image {
	uint64_t id;
	char *key; /* the same for the same code; or NULL */
	char *path;
	struct capture capture;
	bool pending;
	bool given_up; /* nobody waits for it again */
	bool mentioned, reported; /* in this span; since it was captured */
	/* What a pending image is copied from. */
	int fd;
	GBytes *content, *symbols;
};

/* Counted, since a thread that hangs in a file system outlives the owner. */
struct Images {
	GMutex lock;
	GCond changed;
	Ring *ring;
	JobPool *openers, *copiers;
	GHashTable *by_id, *by_key;
	GArray *finished; /* ids */
	uint64_t last_id;
	uint64_t missing;
};

/* Counted: the owner and an opening thread have one each. */
struct Opening {
	struct mapped_file file;
	int64_t deadline_us;
	struct image *image; /* from whichever of the two decides first */
};

/* What an opening thread found. */
struct finding {
	char *key;
	int fd;
	GBytes *content;
	struct error *err;
	bool is_settled;
};

static void images_clear(void *data)
{
	Images *images = data;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, images->by_id);
	for (struct image *image; g_hash_table_iter_next(&iterator, NULL, (void **)&image);)
		capture_clear(&image->capture, images->ring);
	g_hash_table_unref(images->by_key);
	g_hash_table_unref(images->by_id);
	g_array_unref(images->finished);
	ring_unref(images->ring);
	job_pool_free(images->openers);
	job_pool_free(images->copiers);
}

static void image_free(void *data)
{
	struct image *image = data;

	g_free(image->key);
	g_free(image->path);
	g_free(image);
}

static struct image *image_new(Images *images, const char *path, enum image_kind kind)
{
	struct image *image = g_new(struct image, 1);

	*image = (struct image){ .id = ++images->last_id,
				 .path = g_strdup(path),
				 .capture.kind = kind,
				 .pending = true,
				 .fd = -1 };
	g_hash_table_insert(images->by_id, &image->id, image);
	return image;
}

static void image_set_key(Images *images, struct image *image, const char *key)
{
	if (image->key)
		g_hash_table_remove(images->by_key, image->key);
	g_free(image->key);
	image->key = g_strdup(key);
	if (key)
		g_hash_table_insert(images->by_key, image->key, image);
}

static void image_finish(Images *images, struct image *image, struct capture capture)
{
	image->capture = capture;
	image->pending = false;
	if (capture.may_succeed_later)
		image_set_key(images, image, NULL);
	images->missing += capture.missing != NULL;
	g_array_append_val(images->finished, image->id);
	g_cond_broadcast(&images->changed);
}

static void source_clear(struct image *image)
{
	fd_clear(&image->fd);
	g_clear_pointer(&image->content, g_bytes_unref);
	g_clear_pointer(&image->symbols, g_bytes_unref);
}

static struct error *backlog_error(void)
{
	return error_errno(EAGAIN, "too many files were waiting for its file system");
}

static void image_copy(void *job, void *data)
{
	struct image *image = job;
	Images *images = data;

	/* What is in shared memory and is not ELF comes from a JIT, and changes. */
	bool is_shared_memory = g_str_has_prefix(image->path, "/memfd:") ||
				g_str_has_prefix(image->path, "/SYSV") ||
				g_str_has_prefix(image->path, "/dev/");
	struct capture capture =
		image->content
			? capture_memory(images->ring, image->capture.kind, image->content, image->symbols)
			: capture_file(images->ring, image->fd,
				       is_shared_memory ? IMAGE_ANONYMOUS : IMAGE_MEMORY);

	source_clear(image);
	g_mutex_lock(&images->lock);
	image_finish(images, image, capture);
	g_mutex_unlock(&images->lock);
	g_atomic_rc_box_release_full(images, images_clear);
}

static void image_queue(Images *images, struct image *image, dev_t device)
{
	g_atomic_rc_box_acquire(images);
	if (job_pool_push(images->copiers, device, image))
		return;
	g_atomic_rc_box_release(images);
	source_clear(image);
	image_finish(images, image, capture_failed(image->capture.kind, backlog_error()));
}

/* Every 64-bit process has the recorder's own vDSO. */
static struct finding vdso_find(const struct mapped_file *file)
{
	bool is_32_bit = file->start <= UINT32_MAX;
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", is_32_bit ? file->tid : getpid());
	size_t size = MIN(file->size_bytes, VDSO_MAX_BYTES);
	g_autofree uint8_t *copy = g_malloc(size);
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	struct error *err =
		file_read_at(fd, is_32_bit ? file->start : getauxval(AT_SYSINFO_EHDR), size, copy);

	return (struct finding){ .key = g_strdup_printf(VDSO " %d %zu", is_32_bit, size),
				 .fd = -1,
				 .content = g_bytes_new_take(g_steal_pointer(&copy), size),
				 .err = error_context(err, "its process was gone") };
}

/* A file that is known already need not be opened. */
static bool opening_settle(Images *images, Opening *opening, const char *key)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);

	return !opening->image && (opening->image = g_hash_table_lookup(images->by_key, key));
}

static struct finding file_find(Images *images, Opening *opening)
{
	const struct mapped_file *file = &opening->file;
	struct finding finding = { .fd = -1 };
	struct stat status;
	AUTO_FD path_fd = -1;

	finding.err = mapped_file_find(file, &status, &path_fd);
	if (finding.err)
		return finding;
	finding.key = g_strdup_printf("%lx %lx %lx %lx.%lx %s", status.st_dev, status.st_ino, status.st_size,
				      status.st_ctim.tv_sec, status.st_ctim.tv_nsec, file->path);
	finding.is_settled = opening_settle(images, opening, finding.key);
	if (!finding.is_settled)
		finding.err = regular_file_reopen(path_fd, &finding.fd);
	return finding;
}

static void finding_apply(Images *images, Opening *opening, struct finding *finding)
{
	const char *path = opening->file.path;
	struct image *known = finding->key ? g_hash_table_lookup(images->by_key, finding->key) : NULL;

	if (!known && finding->err) {
		g_free(finding->key);
		finding->key = g_strconcat(finding->err->message, ": ", path, NULL);
		known = g_hash_table_lookup(images->by_key, finding->key);
	}
	if (known && !opening->image) {
		opening->image = known;
		return;
	}

	struct image *image = opening->image = opening->image ?: image_new(images, path, IMAGE_ELF);

	if (!known)
		image_set_key(images, image, finding->key);
	if (finding->err) {
		image_finish(images, image, capture_failed(IMAGE_ELF, g_steal_pointer(&finding->err)));
		return;
	}
	image->fd = g_steal_fd(&finding->fd);
	image->content = g_steal_pointer(&finding->content);
	image_queue(images, image, opening->file.device);
}

static void opening_clear(void *opening)
{
	g_free((char *)((Opening *)opening)->file.path);
}

static void opening_run(void *job, void *data)
{
	Opening *opening = job;
	Images *images = data;

	struct finding finding = strcmp(opening->file.path, VDSO) == 0 ? vdso_find(&opening->file)
								       : file_find(images, opening);

	g_mutex_lock(&images->lock);
	if (!finding.is_settled)
		finding_apply(images, opening, &finding);
	g_cond_broadcast(&images->changed);
	g_mutex_unlock(&images->lock);
	g_free(finding.key);
	fd_clear(&finding.fd);
	g_bytes_unref(finding.content);
	error_free(finding.err);
	g_atomic_rc_box_release_full(opening, opening_clear);
	g_atomic_rc_box_release_full(images, images_clear);
}

static unsigned max_waiting_copies(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	return MIN(files.rlim_cur / DESCRIPTOR_SHARE, MAX_WAITING);
}

Images *images_new(Ring *ring)
{
	Images *images = g_atomic_rc_box_new0(Images);

	images->ring = ring_ref(ring);
	images->openers = job_pool_new(&(struct job_pool_options){ "flightpt-open", OPENING_THREADS,
								   MAX_WAITING, false, opening_run, images });
	images->copiers = job_pool_new(&(struct job_pool_options){
		"flightpt-copy", COPYING_THREADS, max_waiting_copies(), true, image_copy, images });
	images->by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, image_free);
	images->by_key = g_hash_table_new(g_str_hash, g_str_equal);
	images->finished = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	return images;
}

void images_free(Images *images)
{
	g_atomic_rc_box_release_full(images, images_clear);
}

static struct image *image_without_file(Images *images, const char *path)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);
	bool is_probes = strcmp(path, "[uprobes]") == 0;
	const char *name = is_probes ? path : "[anon]";
	struct image *image = g_hash_table_lookup(images->by_key, name);

	if (image)
		return image;
	image = image_new(images, name, is_probes ? IMAGE_PROBES : IMAGE_ANONYMOUS);
	image_set_key(images, image, name);
	image_finish(images, image, image->capture);
	return image;
}

Opening *images_open(Images *images, const struct mapped_file *file)
{
	Opening *opening = g_atomic_rc_box_new0(Opening);

	opening->file = *file;
	opening->file.path = g_strdup(file->path);
	opening->deadline_us = g_get_monotonic_time() + OPENING_PATIENCE_US;
	if (!file->inode && strcmp(file->path, VDSO) != 0) {
		opening->image = image_without_file(images, file->path);
		return opening;
	}
	g_atomic_rc_box_acquire(images);
	if (job_pool_push(images->openers, file->device, g_atomic_rc_box_acquire(opening)))
		return opening;
	g_atomic_rc_box_release(opening);
	g_atomic_rc_box_release(images);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);

	opening->image = image_new(images, file->path, IMAGE_ELF);
	image_finish(images, opening->image, capture_failed(IMAGE_ELF, backlog_error()));
	return opening;
}

uint64_t images_resolve(Images *images, Opening *opening)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);

	while (!opening->image && g_cond_wait_until(&images->changed, &images->lock, opening->deadline_us))
		continue;
	if (!opening->image)
		opening->image = image_new(images, opening->file.path, IMAGE_ELF);

	uint64_t id = opening->image->id;

	g_atomic_rc_box_release_full(opening, opening_clear);
	return id;
}

uint64_t images_add_memory(Images *images, const char *path, GBytes *content, GBytes *symbols)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);
	struct image *image = image_new(images, path, IMAGE_MEMORY);

	image->content = g_bytes_ref(content);
	image->symbols = symbols ? g_bytes_ref(symbols) : NULL;
	image_queue(images, image, 0);
	return image->id;
}

/* The sink may write to the disk, so it runs without the lock. Only this thread frees an image. */
static void image_put(Images *images, const struct image *image, struct record_sink sink)
{
	g_mutex_lock(&images->lock);
	struct capture capture = image->capture;
	bool pending = image->pending;

	g_mutex_unlock(&images->lock);

	struct record record = {
		RECORD_IMAGE,
		.image = { image->id, capture.kind, capture.content, capture.symbols, .path = image->path,
			   .missing = pending ? "the recorder was still reading it" : capture.missing }
	};

	if (capture.build_id)
		record.image.build_id.data = g_bytes_get_data(capture.build_id, &record.image.build_id.size);
	sink.put(sink.context, &record);
}

static struct image *image_by_id(Images *images, uint64_t id)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);

	return g_hash_table_lookup(images->by_id, &id);
}

bool images_is_anonymous(Images *images, uint64_t id)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);
	const struct image *image = g_hash_table_lookup(images->by_id, &id);

	return image->capture.kind == IMAGE_ANONYMOUS;
}

void images_mention(Images *images, uint64_t id, struct record_sink sink)
{
	struct image *image = image_by_id(images, id);

	if (!image->mentioned)
		image_put(images, image, sink);
	image->mentioned = true;
}

void images_report(Images *images, struct record_sink sink)
{
	g_mutex_lock(&images->lock);
	g_autoptr(GArray) finished = images->finished;

	images->finished = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_mutex_unlock(&images->lock);
	for (size_t i = 0; i < finished->len; i++) {
		struct image *image = image_by_id(images, g_array_index(finished, uint64_t, i));

		image_put(images, image, sink);
		image->reported = true;
	}
}

void images_begin_checkpoint(Images *images)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, images->by_id);
	for (struct image *image; g_hash_table_iter_next(&iterator, NULL, (void **)&image);)
		image->mentioned = false;
}

static gboolean image_forget([[maybe_unused]] void *id, void *value, void *data)
{
	struct image *image = value;
	Images *images = data;

	if (image->mentioned || !image->reported)
		return FALSE;
	images->missing -= image->capture.missing != NULL;
	image_set_key(images, image, NULL);
	capture_clear(&image->capture, images->ring);
	return TRUE;
}

void images_end_checkpoint(Images *images)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);

	g_hash_table_foreach_remove(images->by_id, image_forget, images);
}

static gboolean image_is_awaited([[maybe_unused]] void *id, void *value, void *last_id)
{
	const struct image *image = value;

	return image->pending && !image->given_up && image->id <= *(const uint64_t *)last_id;
}

void images_settle(Images *images)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);
	uint64_t last_id = images->last_id, read_bytes = 0;
	int64_t deadline_us = 0;

	for (struct image *image; (image = g_hash_table_find(images->by_id, image_is_awaited, &last_id));) {
		if (g_get_monotonic_time() >= deadline_us) {
			uint64_t now_read_bytes = ring_usage(images->ring).code_read_bytes;

			image->given_up = deadline_us && now_read_bytes == read_bytes;
			if (image->given_up)
				continue;
			read_bytes = now_read_bytes;
			deadline_us = g_get_monotonic_time() + SETTLING_PATIENCE_US;
		}
		g_cond_wait_until(&images->changed, &images->lock, deadline_us);
	}
}

uint64_t images_missing(Images *images)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&images->lock);

	return images->missing;
}
