/* The files in page/, built into the program. */
#pragma once

#include "decoder/formats/output.h"

/* What comes before and after the page's data, which is one JSON value. */
void page_write_start(Output *out);
void page_write_end(Output *out);
