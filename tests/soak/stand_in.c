/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A process that takes a station's place, in order to be killed. It shares the books, and takes its
 * turn when it is told to, so that they need no lock. Its control thread and device run freely.
 */

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "soak.h"

/* Where the stand-in finds them. */
#define BOOKS_FD TEST_FIRST_FD
#define TURNS_FD (TEST_FIRST_FD + 1)

static pid_t stand_in;
static int turns;

void
stand_in_start(struct station *station)
{
	struct stand_in_books *shared = &books->stand_in;
	int ends[2];

	*shared = (struct stand_in_books){
		.index = station - stations, .station = *station, .seed = pick(UINT32_MAX)};
	for (unsigned int i = 0; i < NB_STATIONS; i++)
		if (i != shared->index)
			shared->others[i] = port_info(stations[i].port);
	TEST_ASSERT_SUCCESS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	stand_in = test_spawn("stand_in", NULL, (int[]){books_fd, ends[1]}, 2);
	close(ends[1]);
	turns = ends[0];
	station->has_stand_in = true;
}

unsigned int
stand_in_step(void)
{
	unsigned int moved = 0;

	TEST_ASSERT(send(turns, "", 1, MSG_NOSIGNAL) == 1 &&
			    recv(turns, &moved, sizeof(moved), MSG_WAITALL) == sizeof(moved),
		    "the stand-in has failed");
	return moved;
}

void
stand_in_kill(struct station *station)
{
	int status;

	TEST_ASSERT_SUCCESS(kill(stand_in, SIGKILL));
	TEST_ASSERT(waitpid(stand_in, &status, 0) == stand_in && WTERMSIG(status) == SIGKILL);
	close(turns);
	station->has_stand_in = false;
	station->counted_before = books->stand_in.counted;
	station->lives++;
}

TEST_CASE(stand_in)
{
	struct stand_in_books *shared;
	struct station *station;
	char turn;

	books_open(BOOKS_FD);
	shared = &books->stand_in;
	rte_log_set_global_level(RTE_LOG_ERR);
	traffic_seed(shared->seed);
	station = &stations[shared->index];
	*station = shared->station;
	station_create_pools(station);
	station->conf.pool = shared->station.conf.pool == shared->station.pool ?
				     station->pool :
				     station->small_pool;
	station_open(station);
	for (unsigned int i = 0; i < NB_STATIONS; i++)
		if (i != shared->index)
			TEST_ASSERT_SUCCESS(
				rte_pmd_efa_peer_add(station->port, shared->others[i].address));
	port_start(station->port, &station->conf);
	station->read_one_in = 1;

	while (read(TURNS_FD, &turn, 1) == 1) {
		unsigned int moved;

		if (!station->sends)
			station->sends = port_count_peers(station->port, RTE_PMD_EFA_PEER_UP) ==
					 NB_STATIONS - 1;
		moved = traffic_turn(shared->index);
		shared->counted = station_counted(station);
		shared->frames += station->sends ? moved : 0;
		TEST_ASSERT(write(TURNS_FD, &moved, sizeof(moved)) == sizeof(moved));
	}
}
