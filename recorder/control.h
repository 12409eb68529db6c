/*
 * The socket in the ring's folder through which `snap` and `status` reach the recorder. A request is one
 * message, with the descriptor to write a bundle to; the answer is a JSON object, up to the end of the
 * stream.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "recorder/recorder.h"
#include "recorder/ring_layout.h"

enum request_kind {
	REQUEST_STATUS = 1,
	REQUEST_SNAPSHOT = 2,
};

struct request {
	uint64_t kind;
	uint64_t last_ns;
};

/* Through the descriptor, since a ring's path can be longer than a socket's may be. */
static inline struct sockaddr_un control_address(int ring_fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" RING_SOCKET, ring_fd);
	return address;
}

/* The recorder's end. The socket does not block. */
[[nodiscard]] struct error *control_listen(int ring_fd, int *out_fd);
/* Takes a waiting connection, and serves it on a thread of its own. */
void control_accept(int listening_fd, Recorder *recorder);

/* The client's end. `bundle_fd` is -1 for the status. */
[[nodiscard]] struct error *control_ask(const char *ring_path, struct request request, int bundle_fd,
					cJSON **out);
