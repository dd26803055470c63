/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Everything that a test of the module usually needs. */
#ifndef SELFTESTS_SELFTEST_H
#define SELFTESTS_SELFTEST_H

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmfilter.h>
#include <rdma/rdma_cma.h>

#include "harness.h"
#include "release.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* process.c: waiting for conditions. Whatever takes longer than the limit fails the test. */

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

/* process.c: children and descriptors. A failed check in a child fails the test. */

/* Like fork(). A child ends with _exit(), or in wait_to_be_killed(). */
pid_t fork_child(void);
_Noreturn void wait_to_be_killed(void);
void expect_success(pid_t child);
void kill_child(pid_t child);

/* Moves a descriptor into a new, idle child, so that it alone has the object. */
pid_t give_to_child(int fd);

/* Waits until a process or thread sleeps in the given system call. */
void wait_until_blocked(pid_t task, long system_call);

/* Gives up root, and with it every capability. */
void become_user(uid_t user, gid_t group);

void allow_descriptors(rlim_t count);
void set_blocking(int fd);

/* random.c: seeded choices */

/* CMF_SEED, or 1 */
unsigned int run_seed(void);

/* Each thread has its own sequence, given by the run's seed and @stream. */
void start_random(unsigned int stream);
unsigned int random_below(unsigned int limit);
bool one_in(unsigned int count);
void random_bytes(void *bytes, size_t len);

#define random_element(array)					\
	(*({							\
		typeof(array) *whole = &(array);		\
								\
		&(*whole)[random_below(ARRAY_SIZE(*whole))];	\
	}))

/* guest.c: addresses, devices and the module */

bool on_infiniband(void);
/* Skips the case on the other fabric. */
void need_roce(const char *why);
/* Each unanswered CM message holds one. */
void need_many_address_handles(void);
#define FIRST_DEVICE first_device_name()
const char *first_device_name(void);

/* Three addresses of the first device */
const char *guest_address(void);
const char *guest_second_address(void);
const char *guest_address6(void);
struct cmf_address parse_address(const char *host);

/* These differ from call to call, across all processes of the guest. */
uint16_t unique_port(void);
uint64_t unique_port_service(void);
uint64_t unique_job_service(void);
uint64_t unique_raw_service(void);
/* ib_cm takes a second use of a number as proof that the first has died. */
uint32_t fake_qp_num(void);

/* The number in an environment variable, or @usual: for sizes that a long run changes */
unsigned int setting(const char *variable, unsigned int usual);

long read_number(const char *path);
void write_text(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
void run_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

uint32_t device_index(const char *name);

/* Each device that is plugged in gets an interface and an IP subnet of its own. */
struct rxe_device {
	char name[16];
	char netdev[16];
	char address[16];
	uint32_t index;
};

struct rxe_device first_device(void);
struct rxe_device plug_device(void);
/* rxe waits for its verbs contexts to be closed. On InfiniBand the interface goes too. */
void unplug_device(const struct rxe_device *device);
/* Creates the device again after unplug_device(). Its index changes. */
void replug_device(struct rxe_device *device);
void recreate_first_device(void);

struct in6_addr gid_of(const char *host);
/* Returns the index, or -1 while the device lacks that GID. */
int find_gid(struct ibv_context *context, const struct in6_addr *gid);
/* On RoCE, a device's GIDs follow its interface's addresses a moment late. */
void wait_for_gid(const struct rxe_device *device, const char *host, bool present);

void set_module_parameter(const char *name, unsigned int value);

/*
 * Undoes plug_device() and set_module_parameter(), and has the subnet's administrator answer
 * at once. The harness calls it after each case.
 */
void restore_guest(void);

const char *module_file(void);
/* Returns 0 or a negative errno. What the module needs must be loaded already. */
int load_module(void);
/* Waits for its last descriptor to be closed. */
void unload_module(void);

/* The virtual subnet's controls, by their names under its directory in debugfs */
#define FIRST_LID		0x11
#define ADMINISTRATOR_LID	0xbfff
/* As a count or a delay, longer than any test */
#define UNTIL_FURTHER_NOTICE	1000000

void set_control(const char *name, uint64_t value);
uint64_t get_control(const char *name);
/* Puts the first adapter back, and zeroes the count of queries. */
void reset_controls(void);

/* queue_pair.c: real queue pairs, each with a buffer to send from and one to receive into */

#define QUEUE_PAIR_BUFFER 256

struct queue_pair {
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	struct {
		char send[QUEUE_PAIR_BUFFER];
		char recv[QUEUE_PAIR_BUFFER];
	} buffers;
};

/* All but the queue pair itself, for those who create it through librdmacm */
struct queue_pair *queue_pair_prepare(struct ibv_context *context, enum ibv_qp_type type,
				      struct ibv_qp_init_attr *attr);
struct queue_pair *queue_pair_create(struct ibv_context *context, enum ibv_qp_type type);
void queue_pair_destroy(struct queue_pair *pair);

void queue_pair_post_receive(struct queue_pair *pair);
/* Sends the text, adding to what @request already says, and waits until it has gone. */
void queue_pair_send(struct queue_pair *pair, const char *text, struct ibv_send_wr *request);
void queue_pair_expect(struct queue_pair *pair, const char *text);

/* Checks that a message gets through in each direction. */
void assert_data_flows(struct queue_pair *one, struct queue_pair *other);
/* Checks that @reader can fetch @target's memory with an RDMA read. */
void assert_rdma_read_works(struct queue_pair *reader, struct queue_pair *target);

/* stock.c: peers in the test's own process that use nothing but librdmacm */

struct stock_options {
	uint64_t service;	/* a TCP or UDP port's */
	const char *host;	/* NULL for guest_address() */
	const char *source;	/* NULL to follow the routing table */
	const void *data;
	size_t len;
	bool real_qp;
	uint32_t qp_num;	/* without a real queue pair; 0 for an unused number */
};

/* Each has an event channel of its own. */
struct stock {
	struct rdma_cm_id *id;
	struct queue_pair *pair;
	uint32_t qp_num;
	/* The latest event, and its private data with a closing zero */
	struct rdma_cm_event event;
	char data[256];
};

/* A client whose address is resolved, and its route not yet */
struct stock *stock_resolve_address(const struct stock_options *options);
/* Clients. These return once the request is on its way. */
struct stock *stock_start(const struct stock_options *options);
struct stock *stock_connect(uint64_t service, const void *data, size_t len);
struct stock *stock_connect_rank(uint64_t service, uint32_t rank);

/* Waits for the reply, and confirms it. */
void stock_establish(struct stock *client);
void stock_expect(struct stock *stock, enum rdma_cm_event_type type);
void stock_expect_reject(struct stock *stock, int reason);
bool stock_has_event(const struct stock *stock);

/* Servers. stock_listen() returns NULL, with errno, if the port is taken. */
struct stock *stock_listen(uint64_t service, const char *host);
struct stock *stock_take(struct stock *server);
void stock_accept(struct stock *conn, bool real_qp, const char *reply);

void stock_close(struct stock *stock);

/* inspect.c: what the module reports about its services */

/* An ioctl's result, or its negative errno */
int try_ioctl(int fd, unsigned long command, void *args);
/* The same on a blank endpoint */
int ask_module(unsigned long command, void *args);

struct cmf_list_args list_args(uint64_t service, void *records, size_t record_size, size_t count);
/* These return how many records there are, which must fit. */
size_t list_members(uint64_t service, struct cmf_member_info *members, size_t room);
size_t list_devices(uint64_t service, struct cmf_device_info *devices, size_t room);
size_t list_refusals(uint64_t service, struct cmf_refusal refusals[CMF_MAX_REFUSALS]);

bool service_exists(uint64_t service);
struct cmf_service_info service_info(uint64_t service);

struct cmf_cache_info cache_info(void);

/* Counters change a moment after the peer has been answered. */
void wait_for_waiting(uint64_t service, unsigned int count);
void wait_for_refused(uint64_t service, enum cmf_cause cause, unsigned int count);

/*
 * endpoint.c: the module's endpoints. Each function checks that its step works, and
 * descriptors have O_NONBLOCK. Queue pairs are fake unless a name says so.
 */

/* Private data that names a rank. The tag sets rank 0 apart from no data. */
struct rank_data {
	char tag[4];
	__be32 rank;
};

struct rank_data rank_data(uint32_t rank);
uint32_t rank_of(const struct cmf_message *message);

/* Arguments to adjust and pass on */
struct cmf_listen_args catch_all_args(uint64_t service);
struct cmf_listen_args bytes_args(uint64_t service, size_t offset, const void *value,
				  const void *mask, size_t len);
struct cmf_listen_args rank_args(uint64_t service, uint32_t rank);
struct cmf_listen_args group_args(uint64_t service, gid_t group);
struct cmf_resolve_args resolve_args(uint64_t service, const char *host);
struct cmf_message fake_message(const void *data, size_t len);

/* Listeners and holders */
int listen_with(struct cmf_listen_args args);
int hold_with(struct cmf_listen_args args);
int listen_to_all(uint64_t service);
int listen_to_rank(uint64_t service, uint32_t rank);
/* The negative errno of a listen, or 0 after closing it again */
int try_listen(struct cmf_listen_args args);

/* Incoming connections. These wait for a request; @request may be NULL. */
int take_with(int listener, struct cmf_request *request, unsigned int flags);
int take(int listener);
int take_rank(int listener, uint32_t rank);
void accept_request(int conn);
void reject_request(int conn);

/* A channel around a new file of rdma_cm's, and a listener or connection that joins it */
int open_channel(void);
void attach(int fd, int channel, uint32_t events, uint64_t cookie);

/* Outgoing connections: just begun, up to CMF_EVENT_RESOLVED, and up to the request */
int start_resolving(uint64_t service, uint32_t flags, uint32_t timeout_ms);
int resolve_with(struct cmf_resolve_args args);
void send_request(int conn, const void *data, size_t len);
int connect_with(struct cmf_resolve_args args, uint32_t rank);
int connect_rank(uint64_t service, uint32_t rank);
/* Also waits until the request is in a queue, which fixes its place there. */
int connect_and_queue(uint64_t service, uint32_t rank);

/* Take both sides from a taken request to an established connection. */
void establish(int incoming, int outgoing);
void establish_stock(int incoming, struct stock *client);
/* Checks that a new stock client with this rank gets a connection from @listener. */
void assert_serves_rank(int listener, uint64_t service, uint32_t rank);

struct cmf_event expect_event(int conn, enum cmf_event_type type);
/* Also checks that nothing follows. */
struct cmf_event expect_last_event(int conn, enum cmf_event_type type);
void expect_rejected(int conn, unsigned int reason);

struct cmf_route route_of(int conn);
/* A real queue pair on the connection's device, with a verbs context of its own */
struct queue_pair *queue_pair_for(int conn, enum ibv_qp_type type);
void queue_pair_close(struct queue_pair *pair);

/* A connection with both ends in the module, stopped at some stage */
enum stage {
	STAGE_RESOLVED,
	STAGE_QUEUED,
	STAGE_TAKEN,
	STAGE_REPLIED,
	STAGE_ESTABLISHED,
	STAGE_DISCONNECTED,
	STAGES,
};

struct link {
	uint64_t service;
	int listener;
	int outgoing;
	int incoming;	/* -1 before STAGE_TAKEN */
};

struct link link_at(enum stage stage);

/* Bytes that differ from their neighbours and are never zero */
static inline void fill_pattern(void *data, size_t len)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)data)[i] = i % UINT8_MAX + 1;
}

static inline void assert_address(const struct cmf_address *address, const char *host)
{
	struct cmf_address expected = parse_address(host);

	ck_assert_uint_eq(address->family, expected.family);
	ck_assert_mem_eq(address->bytes, expected.bytes, sizeof(expected.bytes));
}

#endif
