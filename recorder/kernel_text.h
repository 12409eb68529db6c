/* Follows the kernel's code as it really is in memory: patched, with modules and generated code. One thread.
 */
#pragma once

#include "recorder/event.h"

typedef struct KernelText KernelText;

/* Its MAP and CODE records go to `sink`. */
[[nodiscard]] struct error *kernel_text_open(Images *images, struct record_sink sink, KernelText **out);
void kernel_text_free(KernelText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelText, kernel_text_free)

/* Copies one module, or all code if `module` is NULL, as it was at `tsc`. */
[[nodiscard]] struct error *kernel_text_scan(KernelText *text, const char *module, uint64_t tsc);

/* Known after a scan. */
uint64_t kernel_text_stack_switch_ip(const KernelText *text);

/* These take their events in time order. */
void kernel_text_add(KernelText *text, const struct event *event);
void kernel_text_poke(KernelText *text, const struct event *event);
