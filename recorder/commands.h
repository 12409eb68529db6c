/* The commands of flightpt-rec. Their options have been checked. */
#pragma once

#include "recorder/options.h"

[[nodiscard]] struct error *doctor_main(const Options *options);
[[nodiscard]] struct error *run_main(const Options *options);
[[nodiscard]] struct error *snap_main(const Options *options);
[[nodiscard]] struct error *status_main(const Options *options);
[[nodiscard]] struct error *pack_main(const Options *options);
