#include "decoder/formats/sorter.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bundle/file.h"
#include "decoder/formats/spool.h"

/* Sorted rows that are still to come. */
struct run {
	const char *next, *end;
};

struct Sorter {
	size_t row_bytes, run_bytes;
	GCompareFunc compare;
	GArray *rows; /* the last run */
	int fd; /* holds the others */
	size_t spooled_bytes;
	void *spooled;
	GSequence *runs; /* by their next rows */
	struct error *error;
};

Sorter *sorter_new(size_t row_bytes, size_t memory_bytes, GCompareFunc compare)
{
	Sorter *sorter = g_new(Sorter, 1);

	*sorter = (Sorter){ .row_bytes = row_bytes,
			    .run_bytes = MAX(memory_bytes / row_bytes, 1) * row_bytes,
			    .compare = compare,
			    .rows = g_array_new(FALSE, FALSE, row_bytes),
			    .fd = -1,
			    .spooled = MAP_FAILED,
			    .runs = g_sequence_new(g_free) };
	return sorter;
}

void sorter_free(Sorter *sorter)
{
	if (!sorter)
		return;
	if (sorter->spooled != MAP_FAILED)
		munmap(sorter->spooled, sorter->spooled_bytes);
	if (sorter->fd >= 0)
		close(sorter->fd);
	g_sequence_free(sorter->runs);
	g_array_unref(sorter->rows);
	error_free(sorter->error);
	g_free(sorter);
}

static struct error *spool_run(Sorter *sorter)
{
	struct error *err = sorter->fd < 0 ? spool_open(&sorter->fd) : NULL;

	g_array_sort(sorter->rows, sorter->compare);
	sorter->spooled_bytes += sorter->run_bytes;
	return err
		       ?: spool_explain(file_write_all(sorter->fd, (struct bytes){ (void *)sorter->rows->data,
										   sorter->run_bytes }));
}

void sorter_add(Sorter *sorter, const void *row)
{
	if (sorter->rows->len * sorter->row_bytes == sorter->run_bytes) {
		sorter->error = sorter->error ?: spool_run(sorter);
		g_array_set_size(sorter->rows, 0);
	}
	g_array_append_vals(sorter->rows, row, 1);
}

static int run_compare(const void *a, const void *b, void *sorter)
{
	return ((Sorter *)sorter)->compare(((const struct run *)a)->next, ((const struct run *)b)->next);
}

static void add_run(Sorter *sorter, const char *rows, size_t size)
{
	if (size)
		g_sequence_insert_sorted(sorter->runs,
					 g_memdup2(&(struct run){ rows, rows + size }, sizeof(struct run)),
					 run_compare, sorter);
}

struct error *sorter_finish(Sorter *sorter)
{
	if (sorter->error)
		return g_steal_pointer(&sorter->error);
	if (sorter->spooled_bytes) {
		sorter->spooled = mmap(NULL, sorter->spooled_bytes, PROT_READ, MAP_SHARED, sorter->fd, 0);
		if (sorter->spooled == MAP_FAILED)
			return spool_explain(error_errno(errno, "cannot map sorted rows"));
	}
	for (size_t offset = 0; offset < sorter->spooled_bytes; offset += sorter->run_bytes)
		add_run(sorter, (const char *)sorter->spooled + offset, sorter->run_bytes);
	g_array_sort(sorter->rows, sorter->compare);
	add_run(sorter, sorter->rows->data, sorter->rows->len * sorter->row_bytes);
	return NULL;
}

const void *sorter_next(Sorter *sorter)
{
	GSequenceIter *first = g_sequence_get_begin_iter(sorter->runs);

	if (g_sequence_iter_is_end(first))
		return NULL;

	struct run *run = g_sequence_get(first);
	const void *row = run->next;

	run->next += sorter->row_bytes;
	if (run->next == run->end)
		g_sequence_remove(first);
	else
		g_sequence_sort_changed(first, run_compare, sorter);
	return row;
}
