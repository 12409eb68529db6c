/* A thread that is not the leader runs the program that the arguments name. */
#include <pthread.h>
#include <unistd.h>

static void *replace_process(void *arguments)
{
	execvp(*(char **)arguments, arguments);
	_exit(1);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	return argc < 2 || pthread_create(&thread, NULL, replace_process, argv + 1) || pause();
}
