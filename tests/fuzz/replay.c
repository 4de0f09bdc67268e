/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * main() for builds without libFuzzer. It gives the target each file, and each way to cut that file
 * short or to flip one of its bits.
 */

#include "fuzz.h"

#define MAX_INPUT 65536

/* An allocation of the exact size lets a sanitizer see a read past the end. */
static void
run_copy(const uint8_t *data, size_t size)
{
	uint8_t *copy = malloc(size != 0 ? size : 1);

	FUZZ_CHECK(copy != NULL);
	LLVMFuzzerTestOneInput(memcpy(copy, data, size), size);
	free(copy);
}

int
main(int argc, char **argv)
{
	static uint8_t data[MAX_INPUT];

	LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "rb");
		size_t size;

		FUZZ_CHECK(file != NULL);
		size = fread(data, 1, sizeof(data), file);
		fclose(file);
		for (size_t length = 0; length <= size; length++)
			run_copy(data, length);
		for (size_t bit = 0; bit < 8 * size; bit++) {
			data[bit / 8] ^= 1 << bit % 8;
			run_copy(data, size);
			data[bit / 8] ^= 1 << bit % 8;
		}
	}
	printf("replayed %d inputs\n", argc - 1);
	return EXIT_SUCCESS;
}
