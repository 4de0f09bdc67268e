/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Memory registration. A region's page list comes in the command, in one buffer, or in many. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "admin.h"

#define LIST_PAGE_ENTRIES (GUEST_PAGE_SIZE / sizeof(uint64_t))

static int
copy_list(struct function *fn, uint64_t *pages, uint64_t addr, size_t count)
{
	const void *list = guest_memory_at(&fn->memory, addr, count * sizeof(*pages));

	if (list == NULL)
		return -EINVAL;
	memcpy(pages, list, count * sizeof(*pages));
	return 0;
}

/* A chunk holds the addresses of pages of the list, and ends with the place of the next chunk. */
static int
copy_chunked_list(struct function *fn, uint64_t *pages, struct admin_buffer chunk, size_t count)
{
	while (count != 0) {
		const uint64_t *list_pages = guest_memory_at(&fn->memory, chunk.addr, chunk.length);
		size_t entries;

		if (list_pages == NULL || chunk.length < sizeof(chunk) + sizeof(*list_pages))
			return -EINVAL;
		entries = (chunk.length - sizeof(chunk)) / sizeof(*list_pages);
		for (size_t i = 0; i < entries && count != 0; i++) {
			size_t part = count < LIST_PAGE_ENTRIES ? count : LIST_PAGE_ENTRIES;

			if (copy_list(fn, pages, list_pages[i], part) != 0)
				return -EINVAL;
			pages += part;
			count -= part;
		}
		memcpy(&chunk, &list_pages[entries], sizeof(chunk));
	}
	return 0;
}

static int
read_pages(struct function *fn, const struct admin_request *request, uint64_t *pages, size_t count)
{
	const struct reg_mr_args *args = &request->args.reg_mr;

	if (request->flags & ADMIN_BUFFER_INDIRECT)
		return copy_chunked_list(fn, pages, args->list, count);
	if (request->flags & ADMIN_HAS_BUFFER) {
		if (args->list.length != count * sizeof(*pages))
			return -EINVAL;
		return copy_list(fn, pages, args->list.addr, count);
	}
	if (count > INLINE_PAGES)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		pages[i] = args->inline_pages[i];
	return 0;
}

int
admin_reg_mr(struct function *fn, const struct admin_request *request, union admin_result *result)
{
	const struct reg_mr_args *args = &request->args.reg_mr;
	uint8_t shift = args->flags & MR_PAGE_SHIFT_MASK;
	uint64_t count = ((args->iova + args->length - 1) >> shift) - (args->iova >> shift) + 1;
	struct sim_mr_params params = {
		.host = &fn->memory.host,
		.iova = args->iova,
		.length = args->length,
		.page_count = count,
		.page_shift = shift,
		.access = args->access,
		.pd = args->pd,
	};
	uint64_t *pages;
	int ret;

	if (args->flags & MR_PHYSICAL)
		return -EOPNOTSUPP;
	if (count == 0 || count > fn->attr->max_mr_pages)
		return -EINVAL;
	pages = calloc(count, sizeof(*pages));
	if (pages == NULL)
		return -ENOMEM;
	params.pages = pages;
	ret = read_pages(fn, request, pages, count);
	if (ret == 0)
		ret = sim_reg_mr(fn->dev, &params, &result->reg_mr.lkey, &result->reg_mr.rkey);
	free(pages);
	return ret;
}
