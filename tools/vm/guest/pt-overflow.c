/* Asks the modelled CPUs to overflow after every BLOCKS traced blocks, or with 0 to stop doing so. */
#include <cpuid.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/vm/plugin/cpuid.h"

int main(int argc, char **argv)
{
	unsigned int eax, ebx, ecx, edx;

	if (argc != 2) {
		fputs("usage: pt-overflow BLOCKS\n", stderr);
		return 2;
	}
	__cpuid_count(CPUID_LEAF_OVERFLOW, (unsigned int)strtoul(argv[1], NULL, 0), eax, ebx, ecx, edx);
	return 0;
}
