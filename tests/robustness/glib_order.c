/* GLib locks with futexes, which ThreadSanitizer cannot see. The linker puts these around its calls. */
#include <glib.h>
#include <pthread.h>
#include <sanitizer/tsan_interface.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern typeof(g_mutex_lock) __real_g_mutex_lock, __real_g_mutex_unlock;
extern typeof(g_mutex_trylock) __real_g_mutex_trylock;
extern typeof(g_cond_wait_until) __real_g_cond_wait_until;
extern typeof(g_async_queue_push) __real_g_async_queue_push;
extern typeof(g_async_queue_pop) __real_g_async_queue_pop, __real_g_async_queue_try_pop;
extern typeof(g_async_queue_timeout_pop) __real_g_async_queue_timeout_pop;
extern typeof(g_atomic_rc_box_release_full) __real_g_atomic_rc_box_release_full;
extern typeof(g_array_unref) __real_g_array_unref;
extern typeof(g_cond_wait) __real_g_cond_wait;
extern typeof(g_once_init_enter) __real_g_once_init_enter;
extern typeof(g_once_init_leave) __real_g_once_init_leave;

/* A queue makes and frees its links under a lock that no wrapper sees. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void)
{
	return "race:g_queue_pop_tail";
}

void __wrap_g_mutex_lock(GMutex *mutex)
{
	__real_g_mutex_lock(mutex);
	__tsan_acquire(mutex);
}

gboolean __wrap_g_mutex_trylock(GMutex *mutex)
{
	gboolean locked = __real_g_mutex_trylock(mutex);

	if (locked)
		__tsan_acquire(mutex);
	return locked;
}

void __wrap_g_mutex_unlock(GMutex *mutex)
{
	__tsan_release(mutex);
	__real_g_mutex_unlock(mutex);
}

void __wrap_g_cond_wait(GCond *condition, GMutex *mutex)
{
	__tsan_release(mutex);
	__real_g_cond_wait(condition, mutex);
	__tsan_acquire(mutex);
}

gboolean __wrap_g_cond_wait_until(GCond *condition, GMutex *mutex, gint64 end_time)
{
	__tsan_release(mutex);
	gboolean signalled = __real_g_cond_wait_until(condition, mutex, end_time);

	__tsan_acquire(mutex);
	return signalled;
}

void __wrap_g_async_queue_push(GAsyncQueue *queue, void *item)
{
	__tsan_release(queue);
	__real_g_async_queue_push(queue, item);
}

static void *popped(GAsyncQueue *queue, void *item)
{
	if (item)
		__tsan_acquire(queue);
	return item;
}

void *__wrap_g_async_queue_pop(GAsyncQueue *queue)
{
	return popped(queue, __real_g_async_queue_pop(queue));
}

void *__wrap_g_async_queue_try_pop(GAsyncQueue *queue)
{
	return popped(queue, __real_g_async_queue_try_pop(queue));
}

void *__wrap_g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout)
{
	return popped(queue, __real_g_async_queue_timeout_pop(queue, timeout));
}

gboolean __wrap_g_once_init_enter(void *location)
{
	gboolean first = __real_g_once_init_enter(location);

	__tsan_acquire(location);
	return first;
}

void __wrap_g_once_init_leave(void *location, gsize value)
{
	__tsan_release(location);
	__real_g_once_init_leave(location, value);
}

/* The last holder frees a counted object, after all the others. One lock for all objects would hide races. */
static pthread_mutex_t *holders_lock(const void *object)
{
	static pthread_mutex_t locks[4093] = { [0 ... 4092] = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

	return &locks[(uintptr_t)object % G_N_ELEMENTS(locks)];
}

void __wrap_g_array_unref(GArray *array)
{
	pthread_mutex_lock(holders_lock(array));
	__real_g_array_unref(array);
	pthread_mutex_unlock(holders_lock(array));
}

void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear)
{
	pthread_mutex_lock(holders_lock(box));
	__real_g_atomic_rc_box_release_full(box, clear);
	pthread_mutex_unlock(holders_lock(box));
}

void __wrap_g_atomic_rc_box_release(void *box)
{
	__wrap_g_atomic_rc_box_release_full(box, NULL);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
