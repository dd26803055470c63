// SPDX-License-Identifier: GPL-2.0
/* What the suites share, and their module's own details. */
#include <linux/module.h>
#include <rdma/ib_cache.h>

#include "address.h"
#include "fixture.h"

DECLARE_WAIT_QUEUE_HEAD(fixture_wait);

KUNIT_DEFINE_ACTION_WRAPPER(destroy_listener, cmf_listener_destroy, struct cmf_listener *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_incoming, cmf_incoming_close, struct cmf_incoming *);

static struct fixture_device found;

struct cmf_filter filter_bytes(unsigned int offset, const void *value, unsigned int len)
{
	struct cmf_filter filter = {};

	memcpy(filter.value + offset, value, len);
	memset(filter.mask + offset, U8_MAX, len);
	return filter;
}

static int look_at_device(struct ib_device *ib)
{
	union ib_gid gid;
	int i;

	for (i = 0; !found.ib && i < ib->port_data[1].immutable.gid_tbl_len; i++) {
		if (rdma_query_gid(ib, 1, i, &gid) || !ipv6_addr_v4mapped((struct in6_addr *)&gid))
			continue;
		found.ib = ib;
		cmf_address_from_gid(&found.address, &gid);
	}
	return 0;
}

/* The first device with an IPv4 address. Nothing removes devices while suites run. */
struct fixture_device fixture_device(struct kunit *test)
{
	struct ib_client client = { .name = KBUILD_MODNAME, .add = look_at_device };

	if (!found.ib && !ib_register_client(&client))
		ib_unregister_client(&client);
	if (!found.ib)
		kunit_skip(test, "no RoCE device has an IPv4 address");
	return found;
}

struct cmf_listener *try_listen(struct kunit *test, struct cmf_listen_args *args, bool holder)
{
	struct cmf_listener *listener = cmf_listener_create(args, holder, &init_net, &fixture_wait);

	if (IS_ERR(listener))
		return listener;
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_listener, listener), 0);
	return listener;
}

struct cmf_listener *must_listen(struct kunit *test, u64 service_id, struct cmf_filter filter)
{
	struct cmf_listen_args args = { .service_id = service_id, .filter = filter };
	struct cmf_listener *listener = try_listen(test, &args, false);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, listener);
	return listener;
}

void close_listener(struct kunit *test, struct cmf_listener *listener)
{
	kunit_release_action(test, destroy_listener, listener);
}

struct cmf_incoming *close_at_exit(struct kunit *test, struct cmf_incoming *in)
{
	KUNIT_ASSERT_NOT_NULL(test, in);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_incoming, in), 0);
	return in;
}

void close_incoming(struct kunit *test, struct cmf_incoming *in)
{
	kunit_release_action(test, destroy_incoming, in);
}

/* MODULE_IMPORT_NS() wants a string on some kernels and a bare word on others. */
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
MODULE_DESCRIPTION("KUnit tests of ib_cm_filter");
MODULE_LICENSE("GPL");
