/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_MATRIX_H
#define TEST_EFA_MATRIX_H

/* Judges a mesh's results, and prints them as text. Each is the JSON of one pair. */

#include "common/util.h"

bool matrix_pair_has_failed(const json_t *pair);

/* Set "outlier" in each of an array of pairs. */
void matrix_mark_outliers(json_t *pairs);

/* pairs goes by sender and then by target, and leaves out the diagonal. */
void matrix_print(const json_t *pairs, const json_t *all_to_one, unsigned int nb_servers);

#endif /* TEST_EFA_MATRIX_H */
