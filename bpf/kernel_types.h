/* The few kernel fields that the programs read. libbpf finds their real offsets at load time (CO-RE). */
#pragma once

#include <linux/types.h>

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
/* In the preemption count: serving a soft interrupt, a hard one or an NMI. */
#define INTERRUPT_MASK 0xff0100
#define MOD_INIT_TEXT 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct path {
	void *mnt, *dentry;
};

struct fs_struct {
	struct path root;
};

struct task_struct {
	unsigned int __state;
	int pid, tgid;
	int exit_code;
	char comm[16];
	struct task_struct *group_leader, *real_parent;
	struct fs_struct *fs;
	struct pid *thread_pid;
};

struct kernel_siginfo {
	int si_code;
	union {
		struct {
			void *_addr;
		} _sigfault;
	} _sifields;
};

struct sigaction {
	void *sa_handler;
};

struct k_sigaction {
	struct sigaction sa;
};

struct pt_regs {
	unsigned long sp;
};

struct module_layout {
	void *base;
	unsigned int text_size;
};

struct module_memory {
	void *base;
	unsigned int size;
};

/* Linux 6.4 replaced the layouts by `mem`. */
struct module {
	char name[56];
	struct module_layout init_layout;
	struct module_memory mem[MOD_INIT_TEXT + 1];
};

struct pcpu_hot {
	int preempt_count;
};

#pragma clang attribute pop
