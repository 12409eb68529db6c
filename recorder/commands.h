/* The commands of flightpt-rec. Their options have been checked. */
#pragma once

#include "recorder/options.h"

MUST_CHECK struct error *doctor_main(const Options *options);
MUST_CHECK struct error *run_main(const Options *options);
MUST_CHECK struct error *snap_main(const Options *options);
MUST_CHECK struct error *status_main(const Options *options);
MUST_CHECK struct error *pack_main(const Options *options);
