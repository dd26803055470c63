// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Seeded random ioctls on a pool of descriptors. "make stress" runs them for longer. */
// vm: cpus=2 timeout=600
#include <sys/prctl.h>

#include "../stress/chance.h"
#include "../stress/ioctl_call.h"

#define POOL		16
#define MIN_CALLS	2000
/* By then every ioctl must have worked, or the test stays on the surface. */
#define ENOUGH_CALLS	200000
#define SOME_USER	1000

struct descriptor {
	int fd;
	enum kind kind;
};

static struct descriptor pool[POOL];
static unsigned int calls, successes[COMMANDS];
static struct stock *datagram_client;

static bool is_documented(int error)
{
	static const int errors[] = {
		E2BIG, EACCES, EADDRINUSE, EADDRNOTAVAIL, EAGAIN, EBADFD, ECONNRESET, EEXIST,
		EFAULT, EINVAL, EMSGSIZE, ENODEV, ENOENT, ENOTUNIQ, EOPNOTSUPP, EPERM, EPIPE,
		EPROTO, ETOOMANYREFS, EUSERS,
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i] == error)
			return true;
	return false;
}

static void replace(struct descriptor *descriptor, int fd, enum kind kind)
{
	ck_assert_int_ge(fd, 0);
	if (descriptor->kind)
		close(descriptor->fd);
	ck_assert_int_eq(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
	*descriptor = (struct descriptor) { fd, kind };
}

/* Mostly one that is for this kind of endpoint alone, and seldom one that ends it */
static const struct command *choose_command(enum kind kind)
{
	for (;;) {
		const struct command *command = &random_element(commands);
		bool ends = command->number == CMF_IOC_REJECT || command->number == CMF_IOC_HOLD ||
			    command->number == CMF_IOC_MONITOR;

		if (one_in(100) || (command->kinds & kind && (!ends || one_in(4)) &&
				    (!(command->kinds & KIND_HOLDER) || one_in(10))))
			return command;
	}
}

static void call_and_check(struct descriptor *descriptor)
{
	const struct command *command = choose_command(descriptor->kind);
	int result = call_at_random(descriptor->fd, command);
	bool applies = command->kinds & descriptor->kind;

	calls++;
	if ((result < 0 && !is_documented(-result)) || applies == (result == -EBADFD) ||
	    (result > 0 && command->number != CMF_IOC_TAKE))
		ck_abort_msg("seed %u, call %u: %s on kind %#x gave %d", run_seed(), calls,
			     command->name, descriptor->kind, result);

	if (result == -EPIPE)
		replace(descriptor, cmf_open(0), KIND_BLANK);
	if (result < 0)
		return;

	successes[command - commands]++;
	if (command->makes)
		descriptor->kind = command->makes;
	if (command->number == CMF_IOC_TAKE)
		replace(&random_element(pool), result, KIND_INCOMING);
}

static void check_fdinfo(const struct descriptor *descriptor)
{
	static const char * const lines[] = {
		[KIND_BLANK] = "cmf_kind:\tblank\n",
		[KIND_LISTENER] = "cmf_kind:\tlistener\n",
		[KIND_HOLDER] = "cmf_kind:\tholder\n",
		[KIND_INCOMING] = "cmf_kind:\tincoming\n",
		[KIND_OUTGOING] = "cmf_kind:\toutgoing\n",
		[KIND_MONITOR] = "cmf_kind:\tmonitor\n",
	};
	char path[64], text[1024] = "";
	int file;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", descriptor->fd);
	file = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_int_gt(read(file, text, sizeof(text) - 1), 0);
	close(file);
	ck_assert_msg(strstr(text, lines[descriptor->kind]), "seed %u: kind %#x shows as %s",
		      run_seed(), descriptor->kind, text);
}

static void send_datagram_request(void)
{
	if (datagram_client)
		stock_close(datagram_client);
	datagram_client = stock_connect_rank(fuzz_services[FUZZ_SERVICES - 1], 0);
}

static void step(void)
{
	struct descriptor *descriptor = &random_element(pool);

	if (one_in(descriptor->kind & (KIND_HOLDER | KIND_MONITOR) ? 8 : 50))
		replace(descriptor, cmf_open(0), KIND_BLANK);
	else if (one_in(100))
		check_fdinfo(descriptor);
	else if (one_in(300))
		send_datagram_request();
	else
		call_and_check(descriptor);
}

static const struct command *command_that_never_worked(void)
{
	for (size_t i = 0; i < COMMANDS; i++)
		if (!successes[i])
			return &commands[i];
	return NULL;
}

static void fuzz(unsigned int stream)
{
	/* Two cases share the time. */
	int64_t end_ms = now_ms() + setting("CMF_SECONDS", 0) * INT64_C(1000) / 2;
	uint64_t port = unique_port_service();

	start_random(stream);
	for (size_t i = 0; i < POOL; i++)
		replace(&pool[i], cmf_open(0), KIND_BLANK);

	while (calls < MIN_CALLS || now_ms() < end_ms || command_that_never_worked()) {
		step();
		if (calls >= ENOUGH_CALLS && command_that_never_worked())
			ck_abort_msg("%s never worked", command_that_never_worked()->name);
	}
	printf("# seed %u: %u calls\n", run_seed(), calls);

	for (size_t i = 0; i < POOL; i++)
		close(pool[i].fd);
	for (size_t i = 0; i < FUZZ_SERVICES; i++)
		ck_assert(!service_exists(fuzz_services[i]));
	assert_serves_rank(listen_to_rank(port, 1), port, 1);
}

TEST_FIXTURE(ioctl_calls_set_up, NULL);

TEST_TIMEOUT(as_root, 0)
{
	fuzz(0);
}

TEST_TIMEOUT(as_an_ordinary_user, 0)
{
	become_user(SOME_USER, SOME_USER);
	/* That change hides /proc/self from the process. */
	ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
	fuzz(1);
}
