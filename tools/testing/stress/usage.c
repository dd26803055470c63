// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The soak's search for leaks. */
#include <glob.h>

#include "../selftests/limits/meters.h"
#include "soak.h"

/* All that the module, ib_cm and rdma_cm allocate from, and open files */
#define CACHES		"/sys/kernel/slab/{kmalloc-*,cmf_*,filp}"
#define MODULE		"/sys/module/ib_cm_filter"
/* Kernel threads come and go, and a heap keeps the pages of its busiest moment. */
#define SLAB_SLACK_KB	128
#define RSS_SLACK_KB	128
/* The module's records expire after a second at the least, and are swept once a second. */
#define SWEPT_MS	2200

static long count_descriptors(pid_t pid)
{
	char pattern[32];
	glob_t files;
	long count;

	snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", pid);
	ck_assert_int_eq(glob(pattern, GLOB_NOSORT, NULL, &files), 0);
	count = files.gl_pathc;
	globfree(&files);
	return count;
}

struct usage usage_now(void)
{
	struct usage usage = {
		.slab_kb = bytes_in_caches(CACHES) / 1024,
		.module_files = read_number(MODULE "/refcnt"),
	};
	char status[32];

	for (size_t path = 0; path < PATHS; path++) {
		pid_t pid = ledger->pids[2 * path];

		snprintf(status, sizeof(status), "/proc/%d/status", pid);
		usage.rss_kb[path] = read_named_number(status, "RssAnon:");
		usage.descriptors[path] = count_descriptors(pid);
	}
	return usage;
}

/* Those that linger after their close are listed too. */
static void wait_for_no_connections(void)
{
	int module = cmf_open(0), count;
	struct cmf_connection_info conn;
	int64_t since = now_ms();

	for (unsigned int service = 0; service <= STOCK_JOB; service++)
		wait_for_waiting(ledger->services[service], 0);
	while ((count = cmf_list_connections(module, 0, &(struct cmf_cursor) {}, &conn,
					     sizeof(conn), 1))) {
		require(count > 0, NULL, "cannot list connections: %d", count);
		require(now_ms() - since < END_LIMIT_MS, NULL, "a connection stays %s",
			cmf_state_name(conn.state));
		usleep(TICK_MS * 1000);
	}
	close(module);
}

struct usage usage_at_rest(void)
{
	long deadline = read_number(MODULE "/parameters/deadline");
	long cache_time = read_number(MODULE "/parameters/cache_time");
	struct usage usage = { .slab_kb = INT32_MAX };
	int64_t fell_at = 0;

	wait_for_no_connections();
	/* Otherwise the records of taken requests stay for 15 minutes. */
	set_module_parameter("deadline", 1);
	set_module_parameter("cache_time", 0);
	wait_until(!cache_info().entries);
	/* From now on, dropping caches logs nothing. */
	write_text("/proc/sys/vm/drop_caches", "4");
	/* Nothing counts those records, or what waits for RCU, so see the slabs stop shrinking. */
	for (bool last = false; !last;) {
		long before = usage.slab_kb;

		last = fell_at && now_ms() - fell_at >= SWEPT_MS;
		usleep(4 * TICK_MS * 1000);
		/* This also hurries kfree_rcu(). */
		write_text("/proc/sys/vm/drop_caches", "2");
		usage = usage_now();
		if (usage.slab_kb < before - SLAB_SLACK_KB / 4) {
			fell_at = now_ms();
			last = false;
		}
	}
	set_module_parameter("deadline", deadline);
	set_module_parameter("cache_time", cache_time);
	run_shell("cat /proc/slabinfo >>$VM_RESULTS/slabinfo");
	return usage;
}

void require_no_growth(const struct usage *before, const struct usage *after)
{
	ck_assert_int_le(after->slab_kb, before->slab_kb + SLAB_SLACK_KB);
	ck_assert_int_eq(after->module_files, before->module_files);
	for (unsigned int path = 0; path < PATHS; path++) {
		ck_assert_int_le(after->rss_kb[path], before->rss_kb[path] + RSS_SLACK_KB);
		ck_assert_int_eq(after->descriptors[path], before->descriptors[path]);
	}
}
