/*
 * The Trace Event Format, one event per line. Calls are begin and end events: their order keeps the nesting
 * exact where times are equal or a reader rounds them.
 */
#include "decoder/formats/export/viewer.h"
#include "decoder/formats/json.h"

struct chrome {
	struct viewer viewer;
	Output *out;
	bool has_events;
};

/* The format knows only processes and threads, by their ids. So all other rows pose as those. */
static int32_t id_of(const struct row *row)
{
	return row->reuses_id ? FIRST_SPARE_ID + (int32_t)row->number : row->parent ? row->tid : row->pid;
}

static Output *event_open(struct viewer *viewer, const char *phase, const struct row *row)
{
	struct chrome *chrome = (struct chrome *)viewer;
	const struct row *process = row;
	Output *out = chrome->out;

	while (process->parent)
		process = process->parent;
	output_text(out, chrome->has_events ? ",\n" : "\n");
	chrome->has_events = true;
	json_row_begin(out);
	json_string(out, "ph", phase);
	json_number(out, "pid", id_of(process));
	json_number(out, "tid", id_of(row));
	return out;
}

static void put_microseconds(Output *out, const char *key, uint64_t ns)
{
	const char fraction[] = { '.', '0' + ns / 100 % 10, '0' + ns / 10 % 10, '0' + ns % 10 };

	json_number(out, key, (int64_t)(ns / 1000));
	output_bytes(out, fraction, sizeof(fraction));
}

static void declare(struct viewer *viewer, const struct row *row)
{
	Output *out = event_open(viewer, "M", row);
	g_autofree char *with_id = row->reuses_id ? g_strdup_printf("%s (%d)", row->name->text,
								    row->parent ? row->tid : row->pid)
						  : NULL;

	json_string(out, "name", row->parent ? "thread_name" : "process_name");
	json_open(out, "args", '{');
	json_string(out, "name", with_id ?: row->name->text);
	output_text(out, "}}");
}

static void put_bar(Output *out, const struct bar *bar)
{
	put_microseconds(out, "ts", bar->time.start_ns);
	json_string(out, "name", bar->name->text);
	json_string(out, "cat", category_names[bar->category]);
	json_open(out, "args", '{');
	for (const struct detail *detail = bar->details; detail < bar->details + bar->detail_count;
	     detail++) {
		if (detail->text)
			json_string(out, detail_names[detail->key], detail->text);
		else
			json_number(out, detail_names[detail->key], (int64_t)detail->number);
	}
	output_text(out, "}}");
}

static void begin(struct viewer *viewer, const struct bar *bar)
{
	put_bar(event_open(viewer, "B", bar->row), bar);
}

static void end(struct viewer *viewer, const struct row *row, int64_t ns)
{
	Output *out = event_open(viewer, "E", row);

	put_microseconds(out, "ts", ns);
	json_close(out, '}');
}

/* It binds to the slice that was just written. */
static void write_arrow_end(struct viewer *viewer, const struct bar *bar)
{
	Output *out = event_open(viewer, bar->arrow_out ? "s" : "f", bar->row);

	put_microseconds(out, "ts", bar->time.start_ns);
	json_number(out, "id", (int64_t)(bar->arrow_out ?: bar->arrow_in));
	output_text(out, ",\"name\":\"wake\",\"cat\":\"wake\",\"bp\":\"e\"}");
}

static void whole(struct viewer *viewer, const struct bar *bar)
{
	bool has_arrow = bar->arrow_out || bar->arrow_in;

	if (bar->is_moment && !has_arrow) {
		put_bar(event_open(viewer, "i", bar->row), bar);
		return;
	}

	Output *out = event_open(viewer, "X", bar->row);

	put_microseconds(out, "dur", interval_ns(bar->time));
	put_bar(out, bar);
	if (has_arrow)
		write_arrow_end(viewer, bar);
}

struct error *export_chrome(const struct export_job *job)
{
	struct chrome chrome = { { declare, begin, end, whole }, job->out, false };

	output_text(job->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	timeline_show(job, &chrome.viewer);
	output_text(job->out, "\n]}\n");
	return NULL;
}
