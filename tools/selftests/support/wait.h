/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Waiting for conditions. Whatever takes longer than the limit fails the test. */
#ifndef SELFTESTS_WAIT_H
#define SELFTESTS_WAIT_H

#include <stdbool.h>
#include <stdint.h>

#include <check.h>

#define WAIT_LIMIT_MS	40000
/* The kernel counts in ticks, so its timers may seem a little early. */
#define TIMER_SLACK_MS	50

int64_t now_us(void);
int64_t now_ms(void);

/* Pauses briefly. Returns false once the limit has passed. */
bool keep_waiting(int64_t since_ms);

#define wait_until(condition)							\
	do {									\
		int64_t waiting_since = now_ms();				\
										\
		while (!(condition))						\
			ck_assert_msg(keep_waiting(waiting_since),		\
				      "timed out waiting until %s", #condition);\
	} while (0)

/* What poll() reports now. */
int poll_now(int fd);
void wait_readable(int fd);
void assert_quiet_for(int fd, int duration_ms);

#endif
