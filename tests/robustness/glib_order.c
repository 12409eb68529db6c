/* GLib locks with futexes, which ThreadSanitizer cannot see. The linker puts these around its calls. */
#include <glib.h>
#include <pthread.h>
#include <sanitizer/tsan_interface.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern typeof(g_mutex_lock) __real_g_mutex_lock, __real_g_mutex_unlock;
extern typeof(g_array_unref) __real_g_array_unref;
extern typeof(g_cond_wait) __real_g_cond_wait;
extern typeof(g_once_init_enter) __real_g_once_init_enter;
extern typeof(g_once_init_leave) __real_g_once_init_leave;

void __wrap_g_mutex_lock(GMutex *mutex)
{
	__real_g_mutex_lock(mutex);
	__tsan_acquire(mutex);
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

/* The last holder frees it, after all the others. One lock for all arrays would hide races. */
void __wrap_g_array_unref(GArray *array)
{
	static pthread_mutex_t locks[4093] = { [0 ... 4092] = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
	pthread_mutex_t *lock = &locks[(uintptr_t)array % G_N_ELEMENTS(locks)];

	pthread_mutex_lock(lock);
	__real_g_array_unref(array);
	pthread_mutex_unlock(lock);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
