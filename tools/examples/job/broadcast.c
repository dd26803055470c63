// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * One number from rank 0 to all, by multicast. This is stock librdmacm, which
 * works beside libcmfilter in one process.
 *
 * Datagrams get lost and ranks join late, so rank 0 repeats it until it exits.
 */
#include <endian.h>
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#include "broadcast.h"

#define GROUP_BASE	0xefc00000 /* 239.192.0.0, local to the organization */
#define MULTICAST_QPN	0xffffff
#define REPEAT_NS	200000000

/* librdmacm returns -1 and sets errno. */
static void check_cm(const struct broadcast *cast, int result, const char *action)
{
	if (result)
		fail(cast->job, "cannot %s: %s; --no-broadcast does without multicast", action,
		     strerror(errno));
}

static void post_receive(struct broadcast *cast)
{
	check(cast->job, ibv_req_notify_cq(cast->id->recv_cq, 0), "ask for completions");
	check_cm(cast, rdma_post_recv(cast->id, NULL, &cast->buffer, sizeof(cast->buffer),
				      cast->mr), "post a multicast receive");
}

static void create_endpoint(struct broadcast *cast)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_UD,
		.sq_sig_all = 1,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	const struct job *job = cast->job;
	struct rdma_event_channel *channel;
	struct sockaddr_storage local;

	check(job, cmf_address_to_sockaddr(&job->addresses[job->rank], &local),
	      "convert this host's address");
	if (local.ss_family != AF_INET)
		fail(job, "the broadcast needs IPv4 hosts: add --no-broadcast");

	channel = need(job, rdma_create_event_channel(), "open rdma_cm");
	check_cm(cast, rdma_create_id(channel, &cast->id, NULL, RDMA_PS_UDP), "make an ID");
	check_cm(cast, rdma_bind_addr(cast->id, (struct sockaddr *)&local),
		 "bind to this rank's address in --hosts");
	if (!cast->id->verbs)
		fail(job, "this rank's address is on no RDMA device: check --hosts");
	check_cm(cast, rdma_create_qp(cast->id, NULL, &attr), "make a datagram queue pair");
	cast->mr = need(job, rdma_reg_msgs(cast->id, &cast->buffer, sizeof(cast->buffer)),
			"register memory (see 'ulimit -l')");
}

/* Only rank 0's @value counts. */
void broadcast_start(struct broadcast *cast, const struct job *job, uint32_t value)
{
	uint16_t folded_number = job->number ^ (job->number >> 16);
	struct sockaddr_in group = {
		.sin_family = AF_INET,
		.sin_addr.s_addr = htobe32(GROUP_BASE | folded_number),
	};

	*cast = (struct broadcast) { .job = job, .timer = -1 };
	create_endpoint(cast);
	if (job->rank == 0) {
		cast->known = true;
		cast->value = value;
	} else {
		post_receive(cast);
	}
	check_cm(cast, rdma_join_multicast(cast->id, (struct sockaddr *)&group, NULL),
		 "join the multicast group");

	watch(job, cast->id->channel->fd, SOURCE_BROADCAST_JOIN, 0);
	if (job->rank)
		watch(job, cast->id->recv_cq_channel->fd, SOURCE_BROADCAST_DATA, 0);
}

static void send_datagram(struct broadcast *cast)
{
	struct datagram *datagram = &cast->buffer.datagram;

	check_cm(cast, rdma_post_ud_send(cast->id, NULL, datagram, sizeof(*datagram), cast->mr, 0,
					 cast->group, MULTICAST_QPN), "send the broadcast");
}

static void start_sending(struct broadcast *cast, struct ibv_ah_attr *group)
{
	struct itimerspec repeat = {
		.it_value.tv_nsec = REPEAT_NS,
		.it_interval.tv_nsec = REPEAT_NS,
	};
	const struct job *job = cast->job;

	cast->group = need(job, ibv_create_ah(cast->id->pd, group), "address the group");
	cast->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (cast->timer < 0 || timerfd_settime(cast->timer, 0, &repeat, NULL))
		check(job, errno, "start a timer");
	watch(job, cast->timer, SOURCE_BROADCAST_DATA, 0);

	cast->buffer.datagram = (struct datagram) {
		.job = htobe32(job->number),
		.step = htobe32(job->step),
		.value = htobe32(cast->value),
	};
	send_datagram(cast);
}

/* Reading the event also attaches our queue pair to the group. */
static void handle_join(struct broadcast *cast)
{
	struct rdma_cm_event *event;

	check_cm(cast, rdma_get_cm_event(cast->id->channel, &event), "join the multicast group");
	if (event->event != RDMA_CM_EVENT_MULTICAST_JOIN)
		fail(cast->job, "multicast failed: %s, status %d", rdma_event_str(event->event),
		     event->status);
	if (cast->job->rank == 0)
		start_sending(cast, &event->param.ud.ah_attr);
	rdma_ack_cm_event(event);
}

static void handle_timer(struct broadcast *cast)
{
	uint64_t ticks;
	struct ibv_wc wc;

	if (read(cast->timer, &ticks, sizeof(ticks)) < 0)
		check(cast->job, errno, "read the timer");
	if (ibv_poll_cq(cast->id->send_cq, 1, &wc) < 1)
		return;
	if (wc.status != IBV_WC_SUCCESS)
		fail(cast->job, "cannot send the broadcast: %s", ibv_wc_status_str(wc.status));
	send_datagram(cast);
}

static void handle_datagram(struct broadcast *cast)
{
	const struct datagram *datagram = &cast->buffer.datagram;
	const struct job *job = cast->job;
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *unused;

	check_cm(cast, ibv_get_cq_event(cast->id->recv_cq_channel, &cq, &unused),
		 "wait for the broadcast");
	ibv_ack_cq_events(cq, 1);
	if (ibv_poll_cq(cq, 1, &wc) != 1 || wc.status != IBV_WC_SUCCESS)
		fail(job, "cannot receive the broadcast");

	if (be32toh(datagram->job) != job->number || be32toh(datagram->step) != job->step) {
		post_receive(cast);
		return;
	}
	cast->known = true;
	cast->value = be32toh(datagram->value);
	say(job, "received the broadcast: %u", cast->value);
}

void broadcast_handle(struct broadcast *cast, struct source source)
{
	if (source.kind == SOURCE_BROADCAST_JOIN)
		handle_join(cast);
	else if (cast->job->rank == 0)
		handle_timer(cast);
	else
		handle_datagram(cast);
}
