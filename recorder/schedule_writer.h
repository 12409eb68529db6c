/* Turns one CPU's switches and wakeups into its schedule stream. One thread per writer. */
#pragma once

#include "bpf/events.h"
#include "recorder/pt_writer.h"

typedef struct ScheduleWriter ScheduleWriter;

/* Tells `pt`, unless it is NULL, when the process `recorder_pid` has the CPU. */
ScheduleWriter *schedule_writer_new(Ring *ring, uint32_t cpu, PtWriter *pt, int32_t recorder_pid);
void schedule_writer_free(ScheduleWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScheduleWriter, schedule_writer_free)

void schedule_writer_add(ScheduleWriter *writer, uint64_t tsc, const struct schedule_event *event);

/* Events are missing between the last one and the next. */
void schedule_writer_lose(ScheduleWriter *writer);

/* Writes all that is held. Nothing else happened until `tsc`; 0 stands for the time of the last event. */
void schedule_writer_flush(ScheduleWriter *writer, uint64_t tsc);

struct schedule_figures {
	uint64_t switches, losses;
};

const struct schedule_figures *schedule_writer_figures(const ScheduleWriter *writer);
