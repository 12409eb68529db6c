#include "recorder/control.h"

#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "bundle/file.h"
#include "recorder/descriptor.h"
#include "recorder/event.h"

#define MAX_CLIENTS 64
/* Each keeps deleted ring files on the disk for as long as its reader takes. */
#define MAX_SNAPSHOTS 4
#define CLIENT_PATIENCE_SECONDS 30

struct client {
	int fd;
	Recorder *recorder;
};

static atomic_uint clients, snapshots;

struct error *control_listen(int ring_fd, int *out_fd)
{
	struct sockaddr_un address = control_address(ring_fd);
	AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	unlinkat(ring_fd, RING_SOCKET, 0);
	if (fd < 0 || fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, MAX_CLIENTS) < 0)
		return error_errno(errno, "cannot create the ring's socket");
	*out_fd = g_steal_fd(&fd);
	return NULL;
}

static struct error *request_receive(int fd, struct request *out, int *out_bundle_fd)
{
	alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
	struct msghdr message = { .msg_iov = &(struct iovec){ out, sizeof(*out) },
				  .msg_iovlen = 1,
				  .msg_control = rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	struct ucred peer;
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));
	const struct cmsghdr *header = size < 0 ? NULL : CMSG_FIRSTHDR(&message);

	if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(out_bundle_fd, CMSG_DATA(header), sizeof(int));
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
	    (peer.uid != 0 && peer.uid != geteuid()))
		return error_new("only root and the ring's owner may ask the recorder");
	if (size != sizeof(*out) || out->kind != (*out_bundle_fd < 0 ? REQUEST_STATUS : REQUEST_SNAPSHOT))
		return error_new("the recorder does not understand the request");
	return NULL;
}

static struct error *snapshot_serve(Recorder *recorder, uint64_t last_ns, int bundle_fd, cJSON **out)
{
	g_autoptr(Excerpt) excerpt = NULL;
	double seconds = 0;
	struct error *err =
		++snapshots > MAX_SNAPSHOTS
			? error_new("%d snapshots are being written already", MAX_SNAPSHOTS)
			: recorder_snapshot(recorder, &(struct snapshot_request){ .last_ns = last_ns },
					    &excerpt, &seconds);

	err = err ?: excerpt_write(excerpt, bundle_fd);
	snapshots--;
	*out = cJSON_CreateObject();
	cJSON_AddNumberToObject(*out, "seconds", seconds);
	return err;
}

static struct error *request_serve(const struct client *client, cJSON **out)
{
	struct request request;
	AUTO_FD bundle_fd = -1;
	struct error *err = request_receive(client->fd, &request, &bundle_fd);

	if (err)
		return err;
	if (request.kind == REQUEST_SNAPSHOT)
		return snapshot_serve(client->recorder, request.last_ns, bundle_fd, out);
	*out = recorder_status(client->recorder);
	return *out ? NULL : error_new("the recorder is stopping");
}

static void *client_main(void *data)
{
	g_autofree struct client *client = data;
	g_autoptr(cJSON) answer = NULL;
	struct error *err = request_serve(client, &answer);

	if (err) {
		answer = answer ?: cJSON_CreateObject();
		cJSON_AddStringToObject(answer, "error", err->message);
		error_free(err);
	}

	g_autofree char *text = cJSON_PrintUnformatted(answer);

	error_free(file_write_all(client->fd, bytes_of_text(text))); /* a client may hang up */
	close(client->fd);
	recorder_unref(client->recorder);
	clients--;
	return NULL;
}

void control_accept(int listening_fd, Recorder *recorder)
{
	struct timeval patience = { .tv_sec = CLIENT_PATIENCE_SECONDS };
	AUTO_FD fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0 || clients >= MAX_CLIENTS)
		return;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	clients++;

	struct client client = { g_steal_fd(&fd), recorder_ref(recorder) };

	g_thread_unref(g_thread_new("flightpt-snap", client_main, g_memdup2(&client, sizeof(client))));
}
