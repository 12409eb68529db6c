/* Has the kernel compile and run a BPF program, which stays loaded. */
#include <err.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	RUNS = 5
};

int main(void)
{
	static const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static char packet[64];
	union bpf_attr load = {
		.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		.insn_cnt = sizeof(program) / sizeof(*program),
		.insns = (uintptr_t)program,
		.license = (uintptr_t)"",
		.prog_name = "late_arrival",
	};
	union bpf_attr run = {
		.test = { .data_in = (uintptr_t)packet, .data_size_in = sizeof(packet), .repeat = RUNS }
	};

	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
		err(1, "cannot run the BPF program");

	union bpf_attr pin = { .pathname = (uintptr_t)"/sys/fs/bpf/late_arrival",
			       .bpf_fd = run.test.prog_fd };

	if (syscall(SYS_bpf, BPF_OBJ_PIN, &pin, offsetof(union bpf_attr, file_flags)) < 0)
		err(1, "cannot pin the BPF program");
	return 0;
}
