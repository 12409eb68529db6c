/* Prints the rows of `flightpt insns` fast, by copying what a row writer wrote for earlier ones. */
#pragma once

#include "decoder/cli/insn_rows.h"

typedef struct InsnPrinter InsnPrinter;

/* Prints the titles, if it is for text. */
InsnPrinter *insn_printer_new(const struct invocation *invocation, const struct columns *columns);
void insn_printer_free(InsnPrinter *printer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InsnPrinter, insn_printer_free)

void insn_printer_print(InsnPrinter *printer, const struct item *item);
