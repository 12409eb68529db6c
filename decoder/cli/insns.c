#include "decoder/cli/insn_printer.h"
#include "decoder/cli/stack_options.h"

#define UNLIMITED UINT64_MAX

static struct {
	bool backwards, raw, intel, no_events, only_events;
	const char *id;
	uint64_t count, skip, tail;
	struct columns columns;
} chosen = { .count = UNLIMITED, .tail = UNLIMITED };

static const struct command_option options[] = {
	{ "backwards", 'b', NULL, OPTION_FLAG, &chosen.backwards, "Newest first" },
	{ "id", 0, "ID", OPTION_TEXT, &chosen.id, "Start at this instruction, event or call" },
	{ "skip", 0, "N", OPTION_NUMBER, &chosen.skip, "Pass over N instructions first" },
	{ "count", 'n', "N", OPTION_NUMBER, &chosen.count, "Stop after N instructions" },
	{ "tail", 0, "N", OPTION_NUMBER, &chosen.tail,
	  "Only the last N instructions, or the last N up to --id" },
	{ "no-events", 0, NULL, OPTION_FLAG, &chosen.no_events, "Leave out all events but gaps" },
	{ "only-events", 0, NULL, OPTION_FLAG, &chosen.only_events,
	  "Leave out the instructions, and count events" },
	{ "raw", 0, NULL, OPTION_FLAG, &chosen.raw,
	  "Leave symbols and disassembly out of text, as JSON does" },
	{ "symbols", 0, NULL, OPTION_FLAG, &chosen.columns.symbols, "Add the function and its file" },
	{ "disassemble", 'd', NULL, OPTION_FLAG, &chosen.columns.disassembly, "Add the instruction" },
	{ "intel", 0, NULL, OPTION_FLAG, &chosen.intel, "Add it in Intel's syntax, not AT&T's" },
	{ "kind", 'k', NULL, OPTION_FLAG, &chosen.columns.kind, "Add the kind of control flow" },
	{ "source", 's', NULL, OPTION_FLAG, &chosen.columns.source,
	  "Add the source line and the inlined functions" },
	{ "bounds", 0, NULL, OPTION_FLAG, &chosen.columns.bounds,
	  "Add the times between which it must have happened" },
	{ "wall", 0, NULL, OPTION_FLAG, &chosen.columns.wall, "Add the wall-clock time" },
	{},
};

static struct error *check_options(struct id *id)
{
	if (chosen.no_events && chosen.only_events)
		return error_new("--no-events and --only-events contradict each other");
	if (chosen.tail != UNLIMITED && (chosen.count != UNLIMITED || chosen.backwards))
		return error_remedy(error_new("--tail cannot be used with --count or --backwards"),
				    "--backwards --count N gives the last N, newest first");
	return chosen.id ? error_context(id_parse(chosen.id, id), "--id") : NULL;
}

static struct columns chosen_columns(const struct invocation *invocation)
{
	struct columns columns = chosen.columns;
	bool in_full = !invocation->json && !chosen.raw;

	columns.symbols |= in_full;
	columns.disassembly |= in_full || chosen.intel;
	columns.syntax = chosen.intel ? SYNTAX_INTEL : SYNTAX_ATT;
	return columns;
}

static bool counts(const struct item *item)
{
	return item->kind == ITEM_INSN || chosen.only_events;
}

/* Returns the item after the last one that it counted. */
static const struct item *skip(Cursor *cursor, const struct item *item, enum direction direction,
			       uint64_t count)
{
	for (; item && count; item = cursor_step(cursor, direction))
		count -= counts(item);
	return item;
}

static void print(struct invocation *invocation, Cursor *cursor, const struct item *item,
		  enum direction direction, uint64_t count)
{
	struct columns columns = chosen_columns(invocation);
	g_autoptr(InsnPrinter) printer = insn_printer_new(invocation, &columns);

	while (item && count && !output_failed(invocation->out)) {
		insn_printer_print(printer, item);
		count -= counts(item);
		item = count ? cursor_step(cursor, direction) : NULL;
	}
}

/* Goes back over the tail, and returns how many rows it has. */
static uint64_t rewind_tail(Cursor *cursor, const struct item *item)
{
	uint64_t rows = 0;

	for (uint64_t left = chosen.tail; item && left; item = cursor_step(cursor, BACKWARDS), rows++)
		left -= counts(item);
	return rows;
}

static void print_tail(struct invocation *invocation, Cursor *cursor, const struct item *last)
{
	struct columns columns = chosen_columns(invocation);
	g_autoptr(InsnPrinter) printer = insn_printer_new(invocation, &columns);
	const struct item *item;

	for (uint64_t rows = rewind_tail(cursor, last);
	     rows && !output_failed(invocation->out) && (item = cursor_step(cursor, FORWARDS)); rows--)
		insn_printer_print(printer, item);
}

static struct error *insns_run(struct invocation *invocation)
{
	struct id id;
	struct error *err = usage_error(check_options(&id)) ?: stacks_check(invocation);

	if (err)
		return err;

	enum direction direction = chosen.backwards || chosen.tail != UNLIMITED ? BACKWARDS : FORWARDS;
	enum cursor_filter filter = chosen.only_events ? CURSOR_EVENTS
				    : chosen.no_events ? CURSOR_INSNS_AND_GAPS
						       : CURSOR_ALL;
	g_autoptr(Workers) workers = invocation_workers(invocation, NULL);
	g_autoptr(Cursor) cursor = cursor_new(workers, &invocation->selection, filter);
	const struct item *item = NULL;

	if (chosen.id)
		err = cursor_seek_id(cursor, &id, direction, &item);
	else
		item = cursor_step(cursor, direction);
	if (err)
		return err;
	item = skip(cursor, item, direction, chosen.skip);
	if (chosen.tail != UNLIMITED)
		print_tail(invocation, cursor, item);
	else
		print(invocation, cursor, item, direction, chosen.count);
	return NULL;
}

const struct command insns_command = {
	.name = "insns",
	.arguments = "BUNDLE",
	.summary = "List every instruction and event, oldest first",
	.examples = "  flightpt insns app.fpt --tid 4711 --tail 100 --source\n"
		    "  flightpt insns app.fpt --tid 4711 --id 3.120.9000 --count 50\n"
		    "  flightpt insns app.fpt --comm redis-server --json --symbols",
	.options = options,
	.run = insns_run,
};
