// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: cpus=1
/* What an operator sees in /proc/PID/fdinfo and by tracing, and what only tracing can show. */
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "limits/callers.h"
#include "support/selftest.h"

#define INSTANCE	"/sys/kernel/tracing/instances/cmf_selftests"
#define KPROBES		"/sys/kernel/tracing/kprobe_events"
#define TEXT_SIZE	16384

/* The kprobes of Enterprise Linux 8 know only registers. */
#ifdef __x86_64__
#define ARG1 "%di"
#define ARG3 "%dx"
#define ARG4 "%cx"
#else
#define ARG1 "$arg1"
#define ARG3 "$arg3"
#define ARG4 "$arg4"
#endif

static const char *read_text(const char *path)
{
	static char text[TEXT_SIZE];
	FILE *file = fopen(path, "re");

	ck_assert_ptr_nonnull(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

static const char *description(int fd)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return read_text(path);
}

static void __attribute__((format(printf, 2, 3))) assert_shows(int fd, const char *format, ...)
{
	va_list arguments;
	char line[128];

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	ck_assert_msg(strstr(description(fd), line), "'%s' is not in: %s", line, description(fd));
}

static unsigned long comm_id(int conn, const char *name)
{
	const char *line = strstr(description(conn), name);

	ck_assert_ptr_nonnull(line);
	return strtoul(strchr(line, '\t'), NULL, 16);
}

TEST(fdinfo_describes_listeners_and_holders)
{
	struct link link = link_at(STAGE_QUEUED);
	struct cmf_listen_args args = rank_args(link.service, 1);
	int holder = cmf_hold(&args);

	assert_shows(cmf_open(0), "cmf_kind:\tblank\n");
	assert_shows(link.listener, "cmf_kind:\tlistener\n");
	assert_shows(link.listener, "cmf_service_id:\t0x%016" PRIx64 "\n", link.service);
	assert_shows(link.listener, "cmf_waiting:\t1\n");
	assert_shows(link.listener, "cmf_backlog:\t%d\n", CMF_DEFAULT_BACKLOG);
	assert_shows(holder, "cmf_kind:\tholder\n");
	assert_shows(holder, "cmf_member:\t%u\n", args.member);
	assert_shows(holder, "cmf_waiting:\t0\n");
}

TEST(fdinfo_follows_a_connection)
{
	static const char * const states[STAGES][2] = {
		{ "resolved" },
		{ "requesting" },
		{ "requesting", "offered" },
		{ "replied", "accepted" },
		{ "established", "established" },
		{ "ended", "ended" },
	};

	for (enum stage stage = 0; stage < STAGES; stage++) {
		struct link link = link_at(stage);

		assert_shows(link.outgoing, "cmf_state:\t%s\n", states[stage][0]);
		if (link.incoming >= 0)
			assert_shows(link.incoming, "cmf_state:\t%s\n", states[stage][1]);
	}
}

TEST(fdinfo_ties_the_two_ends_together)
{
	struct link link = link_at(STAGE_ESTABLISHED);
	uint16_t port = link.service;

	assert_shows(link.outgoing, "cmf_kind:\toutgoing\n");
	assert_shows(link.outgoing, "cmf_peer:\t%s:%u\n", guest_address(), port);
	assert_shows(link.incoming, "cmf_kind:\tincoming\n");
	assert_shows(link.incoming, "cmf_local:\t%s:%u\n", guest_address(), port);
	assert_shows(link.incoming, "cmf_device:\t%u\n", device_index(FIRST_DEVICE));

	ck_assert_uint_ne(comm_id(link.incoming, "cmf_local_comm_id"),
			  comm_id(link.incoming, "cmf_peer_comm_id"));
	ck_assert_uint_eq(comm_id(link.incoming, "cmf_local_comm_id"),
			  comm_id(link.outgoing, "cmf_peer_comm_id"));
	ck_assert_uint_eq(comm_id(link.outgoing, "cmf_local_comm_id"),
			  comm_id(link.incoming, "cmf_peer_comm_id"));
}

static void stop_tracing(void)
{
	rmdir(INSTANCE);
	if (!access(KPROBES, F_OK))
		write_text(KPROBES, "\n");
}

TEST_FIXTURE(NULL, stop_tracing)

static void trace_events(const char *events, const char *filter)
{
	ck_assert_int_eq(mkdir(INSTANCE, 0700), 0);
	run_shell("cd " INSTANCE "/events/%s && echo '%s' >filter && echo 1 >enable", events,
		  filter);
}

static void start_tracing(uint64_t service)
{
	char filter[64];

	snprintf(filter, sizeof(filter), "service_id == %#" PRIx64, service);
	trace_events("ib_cm_filter", filter);
}

/* Traces this process's calls of a kernel function. */
static void trace_calls(const char *function_and_arguments)
{
	char filter[64];

	if (access(KPROBES, F_OK))
		test_skip("this kernel has no kprobes");
	write_text(KPROBES, "p:call %s\n", function_and_arguments);
	snprintf(filter, sizeof(filter), "common_pid == %d", getpid());
	trace_events("kprobes/call", filter);
}

static void assert_not_traced(const char *text)
{
	const char *found = strstr(read_text(INSTANCE "/trace"), text);

	ck_assert_msg(!found, "the trace has: %.200s", found);
}

static void wait_for_trace(const char *pattern)
{
	int64_t since = now_ms();

	while (fnmatch(pattern, read_text(INSTANCE "/trace"), 0))
		ck_assert_msg(keep_waiting(since), "'%s' is not in: %.3000s", pattern,
			      read_text(INSTANCE "/trace"));
}

TEST(tracepoints_follow_a_request_to_its_end)
{
	uint64_t service = unique_port_service();
	struct stock *client;
	char pattern[256];
	int conn;

	start_tracing(service);
	hold_with(catch_all_args(service));
	client = stock_connect(service, "\xfe\xed", 2);
	wait_for_waiting(service, 1);
	conn = take(listen_with(bytes_args(service, 0, "\xfe", "\xff", 1)));
	establish_stock(conn, client);

	snprintf(pattern, sizeof(pattern),
		 "*cmf_establish: service_id=0x%016" PRIx64 " *local_comm_id=0x%08lx *qp_num=%u\n*",
		 service, comm_id(conn, "cmf_local_comm_id"), client->qp_num);
	stock_close(client);

	wait_for_trace(pattern);
	wait_for_trace("*cmf_arrive:*data=*feed00*cmf_match:*queue=1\n*cmf_park:*queue=1\n*");
	wait_for_trace("*cmf_park:*cmf_match:*queue=2\n*cmf_take:*queue=2\n*cmf_establish:*");
	wait_for_trace("*cmf_establish:*cmf_end:*type=disconnected reason=0 error=0\n*");
}

TEST(tracepoints_name_the_cause_of_a_refusal)
{
	uint64_t service = unique_port_service();
	int listener = listen_to_rank(service, 1);

	start_tracing(service);
	stock_connect_rank(service, 0);
	wait_for_trace("*cmf_arrive:*cmf_refuse:*cause=no-match\n*");

	stock_connect_rank(service, 1);
	reject_request(take(listener));
	wait_for_trace("*cmf_refuse:*cause=rejected\n*");
	wait_for_trace("*cmf_end:*type=answered reason=28 error=0\n*");
}

/* In struct ib_cm_id, the service ID follows three pointers. */
TEST(a_close_destroys_no_other_connections_id)
{
	struct link first = link_at(STAGE_DISCONNECTED), second = link_at(STAGE_DISCONNECTED);
	char text[64];

	close(first.incoming);
	trace_calls("ib_destroy_cm_id service=+24(" ARG1 "):x64");
	close(second.incoming);
	snprintf(text, sizeof(text), "service=%#" PRIx64 "\n", htobe64(first.service));
	assert_not_traced(text);

	/* A listen's id is its close's to destroy, which shows that the probe works. */
	close(first.listener);
	ck_assert_ptr_nonnull(strstr(read_text(INSTANCE "/trace"), text));
}

/* Option 2 is CAP_OPT_NOAUDIT. */
TEST(a_capability_that_only_widens_a_view_is_not_audited)
{
	uint64_t service = unique_job_service();
	struct cmf_connection_info conn;
	struct cmf_list_args args = list_args(0, &conn, sizeof(conn), 1);
	struct cmf_member_info member;

	_Static_assert(CAP_NET_ADMIN == 12, "as in the patterns");
	as_user(OWNER, listen_to_all(service));
	trace_calls("security_capable capability=" ARG3 ":s32 options=" ARG4 ":u32");
	ck_assert_int_eq(ask_module(CMF_IOC_LIST_CONNECTIONS, &args), 0);
	ck_assert_int_ge(cmf_monitor(0, 0), 0);
	list_members(service, &member, 1);
	assert_not_traced("capability=12 options=0");
	wait_for_trace("*capability=12 options=2*");
}

static void flap_an_address(void)
{
	run_shell("printf 'address %%s 198.19.0.1/32 dev lo\\n' add delete add delete | ip -b -");
}

/* Flags 0x18 mark an interrupt, such as a timer's, that happens to hit the program. */
TEST(addresses_that_flap_in_a_rootless_container_give_the_module_no_work)
{
	listen_to_all(unique_job_service());
	trace_events("workqueue/workqueue_queue_work", "comm == \"ip\" && !(common_flags & 0x18)");
	in_child() {
		enter_user_namespace(STRANGER, CLONE_NEWNET);
		flap_an_address();
	}
	assert_not_traced("[ib_cm_filter]");
	in_child() {
		ck_assert_int_eq(unshare(CLONE_NEWNET), 0);
		flap_an_address();
	}
	wait_for_trace("*[[]ib_cm_filter]*");
}
