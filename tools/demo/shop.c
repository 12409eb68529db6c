/*
 * The demo's workload: two client processes send orders to a server with a thread for each.
 * One order in the thousands is slow, because the janitor holds its shelf's lock.
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUT_OF_LINE __attribute__((noipa))

enum {
	SHELVES = 2,
	ITEMS = 64,
	ORDERS_PER_CLIENT = 1000,
	UNLUCKY_ORDER = 700,
	DISK_DELAY_US = 400000,
};

struct shelf {
	pthread_mutex_t lock;
	uint32_t prices[ITEMS];
	int socket;
};

static struct shelf shelves[SHELVES];
static sem_t cleaning_due, cleaning_begun;

static OUT_OF_LINE uint32_t look_up_price(struct shelf *shelf, uint32_t item)
{
	pthread_mutex_lock(&shelf->lock);

	uint32_t price = ++shelf->prices[item % ITEMS];

	pthread_mutex_unlock(&shelf->lock);
	return price;
}

static OUT_OF_LINE uint32_t add_tax(uint32_t price)
{
	return price + price / 5;
}

static OUT_OF_LINE uint32_t handle_order(struct shelf *shelf, uint32_t order)
{
	return add_tax(look_up_price(shelf, order));
}

static void *serve(void *argument)
{
	struct shelf *shelf = argument;
	uint32_t order;

	prctl(PR_SET_NAME, "shop-worker");
	while (read(shelf->socket, &order, sizeof(order)) > 0) {
		if (shelf == shelves && order == UNLUCKY_ORDER) {
			sem_post(&cleaning_due);
			sem_wait(&cleaning_begun);
		}

		uint32_t bill = handle_order(shelf, order);

		if (write(shelf->socket, &bill, sizeof(bill)) < 0)
			err(1, "cannot answer");
	}
	return NULL;
}

static OUT_OF_LINE void write_inventory_to_disk(void)
{
	usleep(DISK_DELAY_US);
}

static OUT_OF_LINE void take_inventory(struct shelf *shelf)
{
	pthread_mutex_lock(&shelf->lock);
	sem_post(&cleaning_begun);
	write_inventory_to_disk();
	pthread_mutex_unlock(&shelf->lock);
}

static void *clean(void *shelf)
{
	prctl(PR_SET_NAME, "shop-janitor");
	sem_wait(&cleaning_due);
	take_inventory(shelf);
	return NULL;
}

static OUT_OF_LINE void place_order(int socket, uint32_t order)
{
	uint32_t bill;

	if (write(socket, &order, sizeof(order)) < 0 || read(socket, &bill, sizeof(bill)) <= 0)
		err(1, "cannot order");
}

/* Returns the server's end of the connection. */
static int start_client(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		err(1, "cannot connect");
	if (fork() == 0) {
		prctl(PR_SET_NAME, "shop-client");
		for (uint32_t order = 0; order < ORDERS_PER_CLIENT; order++)
			place_order(ends[1], order);
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}

int main(void)
{
	pthread_t threads[SHELVES + 1];

	sem_init(&cleaning_due, 0, 0);
	sem_init(&cleaning_begun, 0, 0);
	for (int i = 0; i < SHELVES; i++) {
		pthread_mutex_init(&shelves[i].lock, NULL);
		shelves[i].socket = start_client();
	}
	for (int i = 0; i < SHELVES; i++)
		pthread_create(&threads[i], NULL, serve, &shelves[i]);
	pthread_create(&threads[SHELVES], NULL, clean, shelves);
	for (int i = 0; i <= SHELVES; i++)
		pthread_join(threads[i], NULL);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
