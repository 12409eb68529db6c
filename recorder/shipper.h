/* The thread that runs --on-bundle on each of a spool's bundles until it succeeds. */
#pragma once

typedef struct Shipper Shipper;

/* It begins with what earlier recorders left. The strings must outlive it. */
Shipper *shipper_start(const char *folder, const char *program);
/* There is a new bundle. Any thread. */
void shipper_nudge(Shipper *shipper);
/* Waits until every bundle has had one try. */
void shipper_stop(Shipper *shipper);
