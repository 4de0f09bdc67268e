/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_MAILBOX_H
#define EFA_MAILBOX_H

/*
 * Hands read-only tables from the control path to one lcore. Neither side waits for the other, and
 * an lcore that is idle for ever keeps only one old table alive.
 */

#include <stdbool.h>
#include <stddef.h>

#include "hw/efa_sync.h"

/* The first member of a table. */
struct efa_letter {
	struct efa_letter *older;
};

typedef void (*efa_letter_free_t)(struct efa_letter *letter);

struct efa_mailbox {
	struct efa_letter *unread;
	struct efa_letter *in_use; /* the lcore's */
	struct efa_letter *latest; /* the control path's */
};

static inline bool
efa_mailbox_has_mail(const struct efa_mailbox *box)
{
	return EFA_LOAD(&box->unread) != NULL;
}

/* For the lcore, once there is mail. It must not look at the previous table again. */
static inline void *
efa_mailbox_take(struct efa_mailbox *box)
{
	/* Pairs with the exchange in efa_mailbox_post(). */
	struct efa_letter *letter = EFA_EXCHANGE(&box->unread, NULL);

	/* Pairs with the load in efa_mailbox_collect(). */
	EFA_STORE_RELEASE(&box->in_use, letter);
	return letter;
}

static inline void
efa_letters_free(struct efa_letter **list, efa_letter_free_t free_letter)
{
	while (*list != NULL) {
		struct efa_letter *letter = *list;

		*list = letter->older;
		free_letter(letter);
	}
}

/* Free the tables that the lcore has finished with. */
static inline void
efa_mailbox_collect(struct efa_mailbox *box, efa_letter_free_t free_letter)
{
	struct efa_letter *in_use = EFA_LOAD_ACQUIRE(&box->in_use);

	if (in_use != NULL)
		efa_letters_free(&in_use->older, free_letter);
}

static inline void
efa_mailbox_post(struct efa_mailbox *box, struct efa_letter *letter, efa_letter_free_t free_letter)
{
	struct efa_letter *never_read = EFA_EXCHANGE(&box->unread, letter);

	letter->older = never_read != NULL ? never_read->older : box->latest;
	box->latest = letter;
	if (never_read != NULL)
		free_letter(never_read);
	efa_mailbox_collect(box, free_letter);
}

/* Once the lcore has stopped. */
static inline void
efa_mailbox_clear(struct efa_mailbox *box, efa_letter_free_t free_letter)
{
	efa_letters_free(&box->latest, free_letter);
	*box = (struct efa_mailbox){0};
}

#endif /* EFA_MAILBOX_H */
