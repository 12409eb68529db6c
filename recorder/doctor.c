#include <stdio.h>

#include "recorder/commands.h"
#include "recorder/recording.h"

struct error *doctor_main(const Options *options)
{
	struct error *err = recording_check(options);

	if (!err)
		puts("This machine has Intel PT, and you may use it.");
	return err;
}
