/*
 * For timelines and flame graphs. A waiter hands ORDERS orders to a cook over a pipe and waits for each dish,
 * so each wakes the other. One order finds the pantry empty, and takes far longer than the rest.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define ORDERS 100
#define LATE_ORDER 61
#define CUTS_PER_ORDER 40
#define DELIVERY_US 300000

#define STEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static int orders[2], dishes[2];
static volatile unsigned int work;

STEP static void cut(void)
{
	for (int i = 0; i < 20; i++)
		work++;
}

STEP static void chop(void)
{
	for (int i = 0; i < CUTS_PER_ORDER; i++)
		cut();
}

STEP static void restock(void)
{
	usleep(DELIVERY_US);
}

STEP static void cook_order(int order)
{
	if (order == LATE_ORDER)
		restock();
	chop();
}

STEP static void *cook(void *unused)
{
	pthread_setname_np(pthread_self(), "cook");
	for (int order; read(orders[0], &order, sizeof(order)) > 0;) {
		cook_order(order);
		if (write(dishes[1], &order, sizeof(order)) < 0)
			abort();
	}
	return unused;
}

STEP static void serve(int order)
{
	if (write(orders[1], &order, sizeof(order)) < 0 || read(dishes[0], &order, sizeof(order)) <= 0)
		abort();
}

int main(void)
{
	pthread_t thread;

	if (pipe(orders) < 0 || pipe(dishes) < 0 || pthread_create(&thread, NULL, cook, NULL))
		abort();
	for (int order = 0; order < ORDERS; order++)
		serve(order);
	close(orders[1]);
	return pthread_join(thread, NULL);
}
