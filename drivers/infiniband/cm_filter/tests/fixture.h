/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_KUNIT_FIXTURE_H
#define CMF_KUNIT_FIXTURE_H

#include <kunit/test.h>
#include <linux/delay.h>

#include "handshake.h"
#include "incoming.h"
#include "listener.h"

/* Far longer than anything takes, even under emulation on a busy host. */
#define PATIENCE (120 * HZ)

#define ASSERT_EVENTUALLY(test, condition)					\
	do {									\
		unsigned long give_up = jiffies + PATIENCE;			\
										\
		while (!(condition)) {						\
			KUNIT_ASSERT_TRUE_MSG(test, time_before(jiffies, give_up),	\
					      "never true: %s", #condition);	\
			msleep(20);						\
		}								\
	} while (0)

/* Nobody sleeps on it, but every member and connection needs one. */
extern wait_queue_head_t fixture_wait;

struct fixture_device {
	struct ib_device *ib;
	struct cmf_address address;
};

/* Matches @len bytes of @value at @offset of the 92. */
struct cmf_filter filter_bytes(unsigned int offset, const void *value, unsigned int len);
#define FILTER(offset, text) filter_bytes(offset, text, sizeof(text) - 1)
#define CATCH_ALL ((struct cmf_filter){})

static inline u64 refused(const struct cmf_listener *listener, enum cmf_cause cause)
{
	return READ_ONCE(listener->service->dispatcher->refusals.by_cause[cause]);
}

struct fixture_device fixture_device(struct kunit *test);

/* What these return is closed when the test ends, if not before. */
struct cmf_listener *try_listen(struct kunit *test, struct cmf_listen_args *args, bool holder);
struct cmf_listener *must_listen(struct kunit *test, u64 service_id, struct cmf_filter filter);
void close_listener(struct kunit *test, struct cmf_listener *listener);
struct cmf_incoming *close_at_exit(struct kunit *test, struct cmf_incoming *in);
void close_incoming(struct kunit *test, struct cmf_incoming *in);

#endif /* CMF_KUNIT_FIXTURE_H */
