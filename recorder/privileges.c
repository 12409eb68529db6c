#include "recorder/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/kernel_file.h"

/* PROC_PID_INIT_INO */
#define ROOT_PID_NAMESPACE_INODE 0xeffffffc

static int capabilities_call(long number, struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3])
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	return (int)syscall(number, &header, sets);
}

struct error *privileges_explain(struct error *err)
{
	if (!err || (err->code != EPERM && err->code != EACCES))
		return err;
	return error_remedy(err, "run as root, or grant the capabilities that flightpt-rec.service lists");
}

struct error *privileges_check(void)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
	g_autofree char *lockdown = kernel_file_text("/sys/kernel/security/lockdown");
	struct stat namespace;

	if (capabilities_call(SYS_capget, sets) < 0 || !(sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN)))
		return privileges_explain(
			error_errno(EPERM, "recording a whole machine takes CAP_SYS_ADMIN"));
	if (lockdown && strstr(lockdown, "[confidentiality]"))
		return error_remedy(error_new("the kernel is locked down, so BPF programs may not read it"),
				    "boot with lockdown=integrity instead");
	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return error_remedy(error_errno(errno, "cannot read /proc/self/ns/pid"), "mount /proc");
	if (namespace.st_ino != ROOT_PID_NAMESPACE_INODE)
		return error_remedy(error_new("this pid namespace hides the machine's other processes"),
				    "run on the host, or start the container with --pid=host");
	return NULL;
}

void privileges_drop(void)
{
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	/* A thread starts with the priority of the one that made it, which may be a drain's. */
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, getpid()));
	/* Without no_new_privs, root would get them all back at the next exec. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || capabilities_call(SYS_capset, none) < 0)
		abort();
}
