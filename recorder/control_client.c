#include "recorder/control.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "recorder/descriptor.h"

#define STATUS_PATIENCE_SECONDS 10

static struct error *connect_explain(int code, const char *ring_path)
{
	if (code == ENOENT || code == ECONNREFUSED)
		return error_remedy(
			error_new("no recorder is recording to %s", ring_path),
			"start one with flightpt-rec run; flightpt-rec pack reads what a dead one left");
	return error_remedy(error_errno(code, "cannot reach the recorder of %s", ring_path),
			    "only root and the ring's owner may");
}

static bool request_send(int fd, struct request request, int bundle_fd)
{
	alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))] = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ &request, sizeof(request) }, .msg_iovlen = 1 };

	if (bundle_fd >= 0) {
		message.msg_control = rights;
		message.msg_controllen = sizeof(rights);
		*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &bundle_fd, sizeof(int));
	}
	return sendmsg(fd, &message, MSG_NOSIGNAL) == sizeof(request);
}

static struct error *answer_receive(int fd, cJSON **out)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char piece[4096];
	ssize_t size;

	while ((size = TEMP_FAILURE_RETRY(read(fd, piece, sizeof(piece)))) > 0)
		g_string_append_len(text, piece, size);
	if (size < 0 && errno == EAGAIN)
		return error_new("the recorder does not answer");

	g_autoptr(cJSON) answer = cJSON_Parse(text->str);
	const char *failure = cJSON_GetStringValue(cJSON_GetObjectItem(answer, "error"));

	if (!answer || failure)
		return error_new("%s", failure ?: "the recorder stopped before it answered");
	*out = g_steal_pointer(&answer);
	return NULL;
}

struct error *control_ask(const char *ring_path, struct request request, int bundle_fd, cJSON **out)
{
	struct timeval patience = { .tv_sec = STATUS_PATIENCE_SECONDS };
	AUTO_FD ring_fd = open(ring_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (ring_fd < 0)
		return connect_explain(errno, ring_path);

	struct sockaddr_un address = control_address(ring_fd);
	AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	/* A snapshot takes as long as its reader does. */
	if (request.kind == REQUEST_STATUS)
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    !request_send(fd, request, bundle_fd))
		return errno == EAGAIN ? error_new("the recorder does not answer")
				       : connect_explain(errno, ring_path);
	return answer_receive(fd, out);
}
