// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Many listeners, with real requests. CMF_LISTENERS and CMF_PARKED in the
 * environment set the size of the second case. The default leaves room for the
 * probe on newer kernels, which let a port have 128 unanswered requests.
 *
 * vm: timeout=900
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/selftest.h"

#define KEYED_LISTENERS		1000
#define SPARE_DESCRIPTORS	256

/*
 * rxe drops what exceeds its receive queue of 512, and has 32,767 address
 * handles for each device, of which an unanswered request takes one.
 */
#define BATCH			64
#define PARKED_PER_DEVICE	8192

#define PROBE_RANK		UINT32_MAX
#define QUIET_PROBES		20

static uint64_t key_of(int listener)
{
	return (listener + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

TEST_TIMEOUT(a_thousand_listeners_each_get_only_their_own_request, 600)
{
	const uint64_t mask = UINT64_MAX;
	uint64_t service = unique_port_service();
	int listeners[KEYED_LISTENERS];

	allow_descriptors(KEYED_LISTENERS + SPARE_DESCRIPTORS);
	for (int i = 0; i < KEYED_LISTENERS; i++) {
		uint64_t key = key_of(i);

		listeners[i] = listen_with(bytes_args(service, 0, &key, &mask, sizeof(key)));
	}

	/* librdmacm closes the device with its last client, and opening it is slow. */
	stock_expect_reject(stock_connect(service, NULL, 0), CMF_REASON_NO_LISTENER);

	for (int i = 0; i < KEYED_LISTENERS; i++) {
		uint64_t key = key_of(i);
		struct stock *client = stock_connect(service, &key, sizeof(key));
		struct cmf_request request;
		int conn = take_with(listeners[i], &request, 0);

		ck_assert_mem_eq(request.message.data, &key, sizeof(key));
		ck_assert_uint_eq(request.message.qp_num, client->qp_num);
		stock_close(client);
		wait_readable(conn);
		close(conn);
	}
	for (int i = 0; i < KEYED_LISTENERS; i++)
		ck_assert_int_eq(poll_now(listeners[i]), 0);
}

/* Times requests to one more listener of the service, from connect to take. */
struct probe {
	uint64_t service;
	int listener;
	atomic_bool stop;
	unsigned int count;
	int64_t total_us;
	int64_t longest_us;
};

static void probe_once(struct probe *probe)
{
	int outgoing = resolve_with(resolve_args(probe->service, guest_address()));
	struct rank_data data = rank_data(PROBE_RANK);
	int64_t start = now_us(), elapsed;
	int incoming;

	send_request(outgoing, &data, sizeof(data));
	incoming = take_rank(probe->listener, PROBE_RANK);
	elapsed = now_us() - start;

	probe->count++;
	probe->total_us += elapsed;
	if (elapsed > probe->longest_us)
		probe->longest_us = elapsed;

	reject_request(incoming);
	wait_readable(outgoing);
	close(incoming);
	close(outgoing);
}

static void *keep_probing(void *argument)
{
	struct probe *probe = argument;

	do {
		probe_once(probe);
	} while (!probe->stop);
	return NULL;
}

static void report_and_reset(struct probe *probe, const char *when)
{
	printf("# %s: %u requests to another listener, mean %" PRId64 " us, longest %" PRId64
	       " us\n", when, probe->count, probe->total_us / probe->count, probe->longest_us);
	*probe = (struct probe) { .service = probe->service, .listener = probe->listener };
}

static void park_requests(uint64_t service, unsigned int count, unsigned int ranks)
{
	struct cmf_resolve_args args = resolve_args(service, guest_address());

	for (unsigned int sent = 0; sent < count; sent++) {
		if (sent % BATCH == 0)
			wait_for_waiting(service, sent);
		if (sent % PARKED_PER_DEVICE == 0 && count > PARKED_PER_DEVICE) {
			struct rxe_device device = plug_device();

			args.destination = parse_address(device.address);
		}
		connect_with(args, sent % ranks);
	}
	wait_for_waiting(service, count);
}

TEST_TIMEOUT(listeners_arrive_over_parked_requests, LONG_TIMEOUT)
{
	unsigned int ranks = setting("CMF_LISTENERS", 32), parked = setting("CMF_PARKED", 96);
	struct cmf_listen_args holder = catch_all_args(unique_job_service());
	struct probe probe = { .service = holder.service_id };
	int *listeners = calloc(ranks, sizeof(*listeners));
	pthread_t prober;
	int64_t start;

	ck_assert(ranks && listeners);
	allow_descriptors(ranks + parked + SPARE_DESCRIPTORS);
	set_module_parameter("max_requesting", 0);
	holder.backlog = parked;
	holder.hold_ms = UINT32_MAX;
	hold_with(holder);
	probe.listener = listen_to_rank(probe.service, PROBE_RANK);
	park_requests(probe.service, parked, ranks);

	for (int i = 0; i < QUIET_PROBES; i++)
		probe_once(&probe);
	report_and_reset(&probe, "before");

	ck_assert_int_eq(pthread_create(&prober, NULL, keep_probing, &probe), 0);
	start = now_ms();
	for (unsigned int rank = 0; rank < ranks; rank++)
		listeners[rank] = listen_to_rank(probe.service, rank);
	printf("# %u listeners arrived over %u parked requests in %" PRId64 " ms\n",
	       ranks, parked, now_ms() - start);
	probe.stop = true;
	ck_assert_int_eq(pthread_join(prober, NULL), 0);
	report_and_reset(&probe, "meanwhile");

	for (unsigned int i = 0; i < parked; i++) {
		int conn = take_rank(listeners[i % ranks], i % ranks);

		reject_request(conn);
		close(conn);
	}
	ck_assert_uint_eq(service_info(probe.service).waiting, 0);
	free(listeners);
}
