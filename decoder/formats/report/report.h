/* One HTML file that shows a bundle and needs nothing else. The page itself is in page/. */
#pragma once

#include "decoder/formats/export/export.h"

/* `bundle_name` goes into the commands that the page suggests. A failure to write stays in job->out. */
void report_write(const struct export_job *job, const char *bundle_name);
