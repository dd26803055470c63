// SPDX-License-Identifier: GPL-2.0
/* Services, as ib_cm and rdma_cm see them. */
#include <rdma/rdma_cm.h>

#include "fixture.h"

#define JOB	(CMF_SERVICE_JOB + 2)
#define PORT	7471

KUNIT_DEFINE_ACTION_WRAPPER(destroy_ib_id, ib_destroy_cm_id, struct ib_cm_id *);

static int refuse_ib_request(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	return -ECONNREFUSED;
}

static int refuse_rdma_request(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return -ECONNREFUSED;
}

static struct ib_cm_id *rival_id(struct kunit *test)
{
	struct ib_cm_id *id = ib_create_cm_id(fixture_device(test).ib, refuse_ib_request, NULL);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_ib_id, id), 0);
	return id;
}

static bool ib_cm_has_listen(struct kunit *test, u64 service_id)
{
	struct ib_cm_id *id = rival_id(test);
	int ret = ib_cm_listen(id, cpu_to_be64(service_id));

	kunit_release_action(test, destroy_ib_id, id);
	return ret == -EBUSY;
}

static bool rdma_cm_can_bind(struct kunit *test, struct sockaddr *address)
{
	struct rdma_cm_id *id;
	int ret;

	id = rdma_create_id(&init_net, refuse_rdma_request, NULL, RDMA_PS_TCP, IB_QPT_RC);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	ret = rdma_set_afonly(id, 1) ?: rdma_bind_addr(id, address);
	rdma_destroy_id(id);
	return !ret;
}

static void listeners_share_one_listen_until_the_last_goes(struct kunit *test)
{
	struct cmf_listener *listeners[32];
	u8 rank;

	KUNIT_ASSERT_FALSE(test, ib_cm_has_listen(test, JOB));
	for (rank = 0; rank < ARRAY_SIZE(listeners); rank++) {
		listeners[rank] = must_listen(test, JOB, filter_bytes(0, &rank, 1));
		KUNIT_EXPECT_PTR_EQ(test, listeners[rank]->service, listeners[0]->service);
	}
	KUNIT_EXPECT_TRUE(test, list_is_singular(&listeners[0]->service->presence.devices));

	for (rank = 0; rank < ARRAY_SIZE(listeners); rank++) {
		KUNIT_EXPECT_TRUE(test, ib_cm_has_listen(test, JOB));
		close_listener(test, listeners[rank]);
	}
	KUNIT_EXPECT_FALSE(test, ib_cm_has_listen(test, JOB));
}

static void a_foreign_listen_keeps_us_out(struct kunit *test)
{
	struct cmf_listen_args args = { .service_id = JOB };
	struct ib_cm_id *id = rival_id(test);

	KUNIT_ASSERT_EQ(test, ib_cm_listen(id, cpu_to_be64(JOB)), 0);
	KUNIT_EXPECT_EQ(test, PTR_ERR(try_listen(test, &args, false)), -EADDRINUSE);

	kunit_release_action(test, destroy_ib_id, id);
	must_listen(test, JOB, CATCH_ALL);
}

static void a_refused_filter_leaves_no_service(struct kunit *test)
{
	struct cmf_listen_args args = { .service_id = JOB, .filter.value = { 1 } };

	KUNIT_EXPECT_EQ(test, PTR_ERR(try_listen(test, &args, false)), -EINVAL);
	KUNIT_EXPECT_FALSE(test, ib_cm_has_listen(test, JOB));
}

static void a_port_is_reserved_in_both_families(struct kunit *test)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(PORT) };
	struct cmf_listener *listener = must_listen(test, CMF_SERVICE_TCP + PORT, CATCH_ALL);

	KUNIT_EXPECT_FALSE(test, rdma_cm_can_bind(test, (struct sockaddr *)&v4));
	KUNIT_EXPECT_FALSE(test, rdma_cm_can_bind(test, (struct sockaddr *)&v6));

	close_listener(test, listener);
	KUNIT_EXPECT_TRUE(test, rdma_cm_can_bind(test, (struct sockaddr *)&v4));
	KUNIT_EXPECT_TRUE(test, rdma_cm_can_bind(test, (struct sockaddr *)&v6));
}

static void assigned_ids_are_new_jobs_in_the_top_half(struct kunit *test)
{
	struct cmf_listen_args first = { .flags = CMF_LISTEN_ASSIGN }, second = first;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, try_listen(test, &first, false));
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, try_listen(test, &second, true));
	KUNIT_EXPECT_NE(test, first.service_id, second.service_id);
	KUNIT_EXPECT_EQ(test, first.service_id >> 31, (CMF_SERVICE_JOB >> 31) + 1);
	KUNIT_EXPECT_TRUE(test, ib_cm_has_listen(test, first.service_id));
}

static struct kunit_case service_cases[] = {
	KUNIT_CASE(listeners_share_one_listen_until_the_last_goes),
	KUNIT_CASE(a_foreign_listen_keeps_us_out),
	KUNIT_CASE(a_refused_filter_leaves_no_service),
	KUNIT_CASE(a_port_is_reserved_in_both_families),
	KUNIT_CASE(assigned_ids_are_new_jobs_in_the_top_half),
	{}
};

static struct kunit_suite service_suite = {
	.name = "cmf_service",
	.test_cases = service_cases,
};

kunit_test_suite(service_suite);
