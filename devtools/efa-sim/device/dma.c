/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "dma.h"

#define STAGING_SIZE (256 * 1024)
#define LIST_SIZE 1024

struct dma_list {
	struct sim_dma entries[LIST_SIZE];
	const struct sim_mr *mrs[LIST_SIZE];
	struct sim_copy *copies[LIST_SIZE];
	size_t count;
};

struct sim_dma_engine {
	struct dma_list reads, writes;
	size_t staged;
	uint8_t staging[STAGING_SIZE];
};

struct sim_dma_engine *
sim_dma_create(void)
{
	return calloc(1, sizeof(struct sim_dma_engine));
}

void
sim_dma_destroy(struct sim_dma_engine *dma)
{
	free(dma);
}

static bool
is_in_hole(const struct sim_mr *mr, const struct sim_dma *entry)
{
	for (unsigned int i = 0; i < mr->hole_count; i++) {
		if (entry->addr < mr->holes[i].end &&
		    entry->addr + entry->length > mr->holes[i].start)
			return true;
	}
	return false;
}

static void
lose(const struct dma_list *list, size_t index, bool write, int error)
{
	struct sim_side *side = write ? &list->copies[index]->to : &list->copies[index]->from;

	side->lost = true;
	if (error != ESRCH)
		sim_violation(side->dev, "DMA %s memory that is gone, at %#" PRIx64 ": %s",
			      write ? "to" : "from", list->entries[index].addr,
			      error == 0 ? "it was unmapped after its registration" :
					   strerror(error));
}

/* Gives a host as many entries as can go in one call, and returns the index after them. */
static size_t
call_host(const struct dma_list *list, size_t first, bool write)
{
	struct sim_host *host = list->mrs[first]->params.host;
	size_t end = first + 1, next;

	while (end < list->count && list->mrs[end]->params.host == host &&
	       list->mrs[end]->params.mapped == NULL && list->mrs[end]->hole_count == 0 &&
	       !sim_copy_is_lost(list->copies[end]))
		end++;
	next = first + (write ? host->write : host->read)(host, &list->entries[first], end - first);
	if (next < end)
		lose(list, next, write, errno);
	return next;
}

static void
copy_mapped(const struct sim_mr_params *mr, const struct sim_dma *entry, bool write)
{
	char *memory = (char *)mr->mapped + (entry->addr - mr->addr);

	memcpy(write ? memory : entry->data, write ? entry->data : memory, entry->length);
}

static void
run_list(struct dma_list *list, bool write)
{
	size_t next = 0;

	while (next < list->count) {
		const struct sim_mr *mr = list->mrs[next];

		if (sim_copy_is_lost(list->copies[next]))
			next++;
		else if (is_in_hole(mr, &list->entries[next]))
			lose(list, next++, write, 0);
		else if (mr->params.mapped != NULL)
			copy_mapped(&mr->params, &list->entries[next++], write);
		else
			next = call_host(list, next, write);
	}
	list->count = 0;
}

void
sim_dma_flush(struct sim_dma_engine *dma)
{
	run_list(&dma->reads, false);
	run_list(&dma->writes, true);
	dma->staged = 0;
}

/* The host address of a span's first byte. Cuts the length to what is contiguous from there. */
static uint64_t
translate(const struct sim_span *span, size_t *length)
{
	const struct sim_mr_params *mr = &span->mr->params;
	uint64_t page_size = UINT64_C(1) << mr->page_shift;
	uint64_t offset = span->iova - mr->iova;

	*length = MIN(*length, span->length);
	if (mr->pages == NULL)
		return mr->addr + offset;
	offset += mr->iova % page_size;
	*length = MIN(*length, page_size - offset % page_size);
	return mr->pages[offset / page_size] + offset % page_size;
}

static void
append(struct dma_list *list, struct sim_copy *copy, const struct sim_mr *mr, struct sim_dma entry)
{
	list->entries[list->count] = entry;
	list->mrs[list->count] = mr;
	list->copies[list->count++] = copy;
}

/* Queues as much as is contiguous on both sides, and returns how much that is. */
static size_t
copy_piece(struct sim_dma_engine *dma, struct sim_copy *copy, const struct sim_span *from,
	   const struct sim_span *to, uint32_t most)
{
	size_t length = MIN(MIN(from->length, most), STAGING_SIZE - dma->staged);
	uint8_t *data = dma->staging + dma->staged;
	uint64_t dest = translate(to, &length);

	if (from->mr == NULL) {
		memcpy(data, from->bytes + from->iova, length);
	} else {
		uint64_t source = translate(from, &length);

		append(&dma->reads, copy, from->mr, (struct sim_dma){source, data, length});
	}
	append(&dma->writes, copy, to->mr, (struct sim_dma){dest, data, length});
	dma->staged += length;
	return length;
}

void
sim_dma_copy(struct sim_dma_engine *dma, struct sim_copy *copy, uint32_t length)
{
	struct sim_span *from = copy->from.spans;
	struct sim_span *to = copy->to.spans;

	while (length > 0 && !sim_copy_is_lost(copy)) {
		size_t piece;

		while (from->length == 0)
			from++;
		while (to->length == 0)
			to++;
		if (dma->staged == STAGING_SIZE || dma->writes.count == LIST_SIZE)
			sim_dma_flush(dma);
		piece = copy_piece(dma, copy, from, to, length);
		from->iova += piece;
		from->length -= piece;
		to->iova += piece;
		to->length -= piece;
		length -= piece;
	}
}
