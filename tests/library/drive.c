/*
 * Uses libflightpt as a program outside the project would. It opens its argument, obeys the commands on
 * standard input, and answers each move with a line of fields between tabs.
 */
#include <flightpt.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct flightpt_trace *trace;
static struct flightpt_cursor *cursor;

static void print_error(struct flightpt_error *error)
{
	printf("error\t%s\n", error->message);
	flightpt_error_free(error);
}

static void print_item(const struct flightpt_item *item)
{
	const struct flightpt_event *event = flightpt_event(cursor);
	const struct flightpt_source *source = flightpt_source(cursor, 0);
	int64_t earliest_ns = FLIGHTPT_UNKNOWN, latest_ns = FLIGHTPT_UNKNOWN;
	uint64_t wall_ns = 0;

	if (!item) {
		puts(flightpt_id(cursor) || flightpt_symbol(cursor) || event ? "stale" : "end");
		return;
	}
	flightpt_time_bounds(cursor, &earliest_ns, &latest_ns);
	flightpt_wall_ns(cursor, &wall_ns);
	printf("%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d",
	       flightpt_id(cursor), item->time_ns, earliest_ns, latest_ns, item->tsc, wall_ns, item->cpu,
	       item->tid);
	if (item->kind == FLIGHTPT_INSTRUCTION)
		printf("\t0x%" PRIx64 "\t%s\t%s\t%s\t%u\n", item->address, flightpt_symbol(cursor)->function,
		       flightpt_control_flow(cursor), flightpt_disassembly(cursor),
		       source ? source->line : 0);
	else
		printf("\t%s\t%s\t%d\n", event->name, item->kind == FLIGHTPT_GAP ? event->cause : "",
		       event->from_cpu);
}

static void *count_instructions(void *count)
{
	struct flightpt_cursor *own = flightpt_cursor_new(trace, NULL);

	for (const struct flightpt_item *item; (item = flightpt_next(own));)
		*(uint64_t *)count += item->kind == FLIGHTPT_INSTRUCTION && flightpt_symbol(own);
	flightpt_cursor_free(own);
	return NULL;
}

static void count_on_two_threads(void)
{
	uint64_t counts[2] = { 0 };
	pthread_t other;

	pthread_create(&other, NULL, count_instructions, &counts[0]);
	count_instructions(&counts[1]);
	pthread_join(other, NULL);
	printf("%" PRIu64 "\t%" PRIu64 "\n", counts[0], counts[1]);
}

static void print_threads(void)
{
	const struct flightpt_thread *thread;

	for (size_t i = 0; (thread = flightpt_thread(trace, i)); i++)
		printf("%d\t%d\t%s\t%" PRIu64 "\n", thread->pid, thread->tid, thread->comm,
		       thread->instructions);
}

static void seek_id(const char *id)
{
	const struct flightpt_item *item;
	struct flightpt_error *error = flightpt_seek_id(cursor, id, &item);

	if (error)
		print_error(error);
	else
		print_item(item);
}

static void obey(const char *command, const char *argument)
{
	long long number = strtoll(argument, NULL, 10);

	if (strcmp(command, "next") == 0) {
		print_item(flightpt_next(cursor));
	} else if (strcmp(command, "previous") == 0) {
		print_item(flightpt_previous(cursor));
	} else if (strcmp(command, "first") == 0) {
		print_item(flightpt_first(cursor));
	} else if (strcmp(command, "last") == 0) {
		print_item(flightpt_last(cursor));
	} else if (strcmp(command, "time") == 0) {
		print_item(flightpt_seek_time(cursor, number));
	} else if (strcmp(command, "id") == 0) {
		seek_id(argument);
	} else if (strcmp(command, "threads") == 0) {
		print_threads();
	} else if (strcmp(command, "count") == 0) {
		count_on_two_threads();
	} else if (strcmp(command, "jobs") == 0) {
		flightpt_set_jobs(trace, number);
	} else if (strcmp(command, "tid") == 0) {
		flightpt_cursor_free(cursor);
		cursor = flightpt_cursor_new_for_tid(trace, number);
	}
}

int main(int argc, char **argv)
{
	struct flightpt_error *error = flightpt_open(argv[argc - 1], NULL, &trace);
	char line[200], command[100];

	if (error) {
		print_error(error);
		return 0;
	}
	cursor = flightpt_cursor_new(trace, NULL);
	while (fgets(line, sizeof(line), stdin)) {
		char argument[100] = "";

		if (sscanf(line, "%99s %99s", command, argument) > 0)
			obey(command, argument);
	}
	flightpt_cursor_free(cursor);
	flightpt_close(trace);
	return 0;
}
