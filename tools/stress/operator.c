// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What an operator does to a busy host: none of it may cost a request. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "actor.h"
#include "chance.h"
#include "operator.h"

#define REST_US 20000

static void pause_briefly(int module, uint64_t service)
{
	struct cmf_cursor cursor = { .position = random_below(8) };
	struct cmf_member_info member;
	int result;

	if (cmf_list_members(module, service, &cursor, &member, 1) != 1)
		return;
	result = cmf_pause(module, service, member.member, member.queue, 0);
	require(!result || result == -ENOENT, NULL, "cannot pause: %d", result);
	usleep(random_below(REST_US));
	result = cmf_pause(module, service, member.member, member.queue, CMF_PAUSE_RESUME);
	require(!result || result == -ENOENT, NULL, "cannot resume: %d", result);
}

static void list_connections(int module)
{
	struct cmf_connection_info conn;
	struct cmf_cursor cursor = {};
	uint64_t previous = 0;
	int result;

	while ((result = cmf_list_connections(module, 0, &cursor, &conn, sizeof(conn), 1)) > 0) {
		require(conn.number > previous, NULL, "a connection is listed out of order");
		previous = conn.number;
	}
	require(!result, NULL, "cannot list connections: %d", result);
}

/* A request is counted before anybody hears of it. */
static void compare_with_totals(int monitor, uint64_t *arrivals)
{
	struct cmf_totals totals;
	struct cmf_notice notice;
	int result;

	while (!(result = cmf_notice(monitor, &notice, sizeof(notice))))
		*arrivals += notice.type == CMF_NOTICE_ARRIVED;
	require(result == -EAGAIN, NULL, "cannot read a notice: %d", result);
	require(!cmf_query_totals(monitor, &totals, sizeof(totals)) && totals.arrived >= *arrivals,
		NULL, "more arrivals were announced than counted");
}

void run_operator(void)
{
	uint64_t arrivals = 0;

	while (!ledger_is_full()) {
		int monitor = cmf_monitor(0, O_NONBLOCK);

		if (lacks_memory(monitor))
			continue;
		require(monitor >= 0, NULL, "cannot monitor: %d", monitor);
		pause_briefly(monitor, ledger->services[random_below(SERVICES)]);
		list_connections(monitor);
		compare_with_totals(monitor, &arrivals);
		usleep(REST_US);
		close(monitor);
	}
	_exit(EXIT_SUCCESS);
}
