// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A 32-bit program that uses every ioctl, without libraries. It listens on a job, connects
 * to that job at ADDRESS, and checks each answer.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rdma/ib_cm_filter.h>
#include <rdma/ib_user_ioctl_verbs.h>

#define SERVICE		(CMF_SERVICE_JOB + 0x32323232)
#define TAG		0x32
#define FIRST_QP_NUM	0x123200
#define QP_STATE_RTR	2

#define expect(condition)							\
	do {									\
		if (!(condition))						\
			err(EXIT_FAILURE, "line %d: %s", __LINE__, #condition);	\
	} while (0)

static int open_endpoint(void)
{
	int fd = open(CMF_DEVICE_PATH, O_RDWR);

	expect(fd >= 0);
	return fd;
}

static int join(unsigned long command)
{
	struct cmf_listen_args args = {
		.size = sizeof(args),
		.service_id = SERVICE,
		.filter = { .value = { TAG }, .mask = { UINT8_MAX } },
	};
	int fd = open_endpoint();

	expect(!ioctl(fd, command, &args));
	expect(args.pid == getpid() && args.service_id == SERVICE);
	return fd;
}

static struct cmf_event expect_event(int conn, enum cmf_event_type type)
{
	struct cmf_event event = { .size = sizeof(event) };

	expect(!ioctl(conn, CMF_IOC_EVENT, &event));
	expect(event.type == type);
	return event;
}

static uint32_t send_message(int conn, unsigned long command)
{
	static uint32_t qp_num = FIRST_QP_NUM;
	struct cmf_send_args args = {
		.size = sizeof(args),
		.message = {
			.qp_num = qp_num++,
			.qp_type = IB_UVERBS_QPT_RC,
			.data_len = 1,
			.data = { TAG },
		},
	};

	expect(!ioctl(conn, command, &args));
	return args.message.qp_num;
}

struct link {
	int outgoing;
	int incoming;
};

static struct link connect_and_take(int listener, const char *host)
{
	struct cmf_resolve_args args = {
		.size = sizeof(args),
		.service_id = SERVICE,
		.destination.family = AF_INET,
	};
	struct cmf_request request = { .size = sizeof(request) };
	struct link link = { .outgoing = open_endpoint() };
	uint32_t qp_num;

	expect(inet_pton(AF_INET, host, args.destination.bytes) == 1);
	expect(!ioctl(link.outgoing, CMF_IOC_RESOLVE, &args));
	expect_event(link.outgoing, CMF_EVENT_RESOLVED);
	qp_num = send_message(link.outgoing, CMF_IOC_CONNECT);

	link.incoming = ioctl(listener, CMF_IOC_TAKE, &request);
	expect(link.incoming >= 0 && request.route.service_id == SERVICE);
	expect(request.message.qp_num == qp_num && request.message.data[0] == TAG);
	/* On InfiniBand, a job's request has no IP address. */
	if (!strcmp(getenv("VM_FABRIC") ?: "", "ib"))
		memset(&args.destination, 0, sizeof(args.destination));
	expect(!memcmp(&request.route.local, &args.destination, sizeof(args.destination)));
	return link;
}

static void establish(struct link link)
{
	struct cmf_qp_attr_args attr = { .size = sizeof(attr), .qp_state = QP_STATE_RTR };
	struct cmf_query_args query = { .size = sizeof(query) };
	struct cmf_step_args step = { .size = sizeof(step) };
	uint32_t qp_num = send_message(link.incoming, CMF_IOC_ACCEPT);

	expect(expect_event(link.outgoing, CMF_EVENT_REPLY).message.qp_num == qp_num);
	expect(!ioctl(link.outgoing, CMF_IOC_QP_ATTR, &attr));
	expect(attr.attr.dest_qp_num == qp_num && attr.attr.ah_attr.port_num == 1);
	expect(!ioctl(link.outgoing, CMF_IOC_QUERY, &query));
	expect(query.route.service_id == SERVICE && query.route.port_num == 1);

	expect(!ioctl(link.incoming, CMF_IOC_NOTIFY, &step));
	expect_event(link.incoming, CMF_EVENT_ESTABLISHED);
	expect(!ioctl(link.outgoing, CMF_IOC_CONFIRM, &step));
	expect_event(link.outgoing, CMF_EVENT_ESTABLISHED);
}

static void end(struct link link, unsigned long command, enum cmf_event_type seen_as)
{
	struct cmf_end_args args = { .size = sizeof(args), .data_len = 1, .data = { TAG } };

	expect(!ioctl(link.incoming, command, &args));
	expect(expect_event(link.outgoing, seen_as).message.data[0] == TAG);
}

/* The records are on the stack, whose addresses would go wrong if sign-extended. */
static void list_one(int fd, unsigned long command, void *record, size_t size)
{
	struct cmf_list_args args = {
		.size = sizeof(args),
		.record_size = size,
		.service_id = command == CMF_IOC_LIST_SERVICES ? 0 : SERVICE,
		.cursor = command == CMF_IOC_LIST_SERVICES ? SERVICE : 0,
		.records = (uintptr_t)record,
		.count = 1,
	};

	expect(!ioctl(fd, command, &args) && args.count == 1);
}

static void inspect(int fd)
{
	struct cmf_explain_args explain = {
		.size = sizeof(explain),
		.service_id = SERVICE,
		.data = { TAG },
	};
	struct cmf_pause_args pause = { .size = sizeof(pause), .service_id = SERVICE, .queue = 1 };
	struct cmf_cache_info cache = { .size = sizeof(cache) };
	struct cmf_totals totals = { .size = sizeof(totals) };
	struct cmf_connection_info conn = {};
	struct cmf_service_info service = {};
	struct cmf_device_info device = {};
	struct cmf_member_info member = {};
	struct cmf_refusal refusal = {};
	struct cmf_monitor_args watched = { .size = sizeof(watched), .service_id = SERVICE };
	struct cmf_notice notice = { .size = sizeof(notice) };
	int monitor;

	list_one(fd, CMF_IOC_LIST_SERVICES, &service, sizeof(service));
	expect(service.arrived == 2 && service.refused[CMF_CAUSE_REJECTED] == 1);
	list_one(fd, CMF_IOC_LIST_DEVICES, &device, sizeof(device));
	expect(!strcmp(device.name, getenv("VM_DEVICE") ?: ""));
	list_one(fd, CMF_IOC_LIST_MEMBERS, &member, sizeof(member));
	expect(member.taken == 2 && member.filter.value[0] == TAG);
	list_one(fd, CMF_IOC_LIST_REFUSALS, &refusal, sizeof(refusal));
	expect(refusal.cause == CMF_CAUSE_REJECTED && refusal.data[0] == TAG);

	expect(!ioctl(fd, CMF_IOC_EXPLAIN, &explain));
	expect(!memcmp(&explain.member, &member, sizeof(member)));

	list_one(fd, CMF_IOC_LIST_CONNECTIONS, &conn, sizeof(conn));
	expect(conn.pid == getpid() && conn.route.service_id == SERVICE);
	expect(!ioctl(fd, CMF_IOC_CACHE_INFO, &cache));
	expect(cache.address_hits + cache.address_misses >= 2);
	expect(!ioctl(fd, CMF_IOC_TOTALS, &totals) && totals.abi_version == CMF_ABI_VERSION);

	monitor = open_endpoint();
	expect(!ioctl(monitor, CMF_IOC_MONITOR, &watched) && !ioctl(fd, CMF_IOC_PAUSE, &pause));
	expect(!ioctl(monitor, CMF_IOC_NOTICE, &notice));
	expect(notice.type == CMF_NOTICE_PAUSED && notice.member.pid == getpid());
}

int main(int argc, char **argv)
{
	struct link link;
	int listener;

	if (argc != 2)
		errx(2, "usage: client32 ADDRESS");

	listener = join(CMF_IOC_LISTEN);
	join(CMF_IOC_HOLD);
	link = connect_and_take(listener, argv[1]);
	establish(link);
	end(link, CMF_IOC_DISCONNECT, CMF_EVENT_DISCONNECTED);
	end(connect_and_take(listener, argv[1]), CMF_IOC_REJECT, CMF_EVENT_REJECTED);
	inspect(listener);

	printf("done with %zu-bit pointers\n", 8 * sizeof(void *));
	return EXIT_SUCCESS;
}
