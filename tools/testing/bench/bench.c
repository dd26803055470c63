// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <arpa/inet.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bench.h"

#define MAX_COUNT	(1U << 24)
/* The default of fs.nr_open */
#define MAX_DESCRIPTORS	(1U << 20)
/* A prime, so that connections spread over any number of listeners */
#define STRIDE		2654435761ULL

struct options options = {
	.address.sin_family = AF_INET,
	.listeners = 1,
	.mode = "",
};

static uint32_t first_qp_num;

static unsigned int parse_number(const char *text, unsigned int max)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*end || !number || number > max)
		errx(EXIT_FAILURE, "'%s' is not a number from 1 to %u", text, max);
	return number;
}

static struct in_addr parse_address(const char *text)
{
	struct in_addr address;

	if (inet_pton(AF_INET, text, &address) != 1)
		errx(EXIT_FAILURE, "'%s' is not an IPv4 address", text);
	return address;
}

void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "address", required_argument, NULL, 'a' },
		{ "far-address", required_argument, NULL, 'f' },
		{ "port", required_argument, NULL, 'p' },
		{ "count", required_argument, NULL, 'c' },
		{ "matches", required_argument, NULL, 'm' },
		{ "listeners", required_argument, NULL, 'l' },
		{ "clients", required_argument, NULL, 'C' },
		{ "in-flight", required_argument, NULL, 'i' },
		{ "port-each", no_argument, NULL, 'e' },
		{ "queue-pairs", no_argument, NULL, 'q' },
		{}
	};
	struct rlimit limit = { MAX_DESCRIPTORS, MAX_DESCRIPTORS };
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		switch (option) {
		case 'a':
			options.address.sin_addr = parse_address(optarg);
			break;
		case 'f':
			options.far_address = parse_address(optarg);
			break;
		case 'p':
			options.address.sin_port = htons(parse_number(optarg, UINT16_MAX));
			break;
		case 'c':
			options.count = parse_number(optarg, MAX_COUNT);
			break;
		case 'm':
			options.matches = parse_number(optarg, MAX_COUNT);
			break;
		case 'l':
			options.listeners = parse_number(optarg, MAX_COUNT);
			break;
		case 'C':
			options.clients = parse_number(optarg, MAX_COUNT);
			break;
		case 'i':
			options.in_flight = parse_number(optarg, MAX_COUNT);
			break;
		case 'e':
			options.port_each = true;
			break;
		case 'q':
			options.queue_pairs = true;
			break;
		default:
			exit(EXIT_FAILURE);
		}
	}
	if (optind < argc)
		options.mode = argv[optind];
	if (!options.address.sin_addr.s_addr || !options.address.sin_port)
		errx(EXIT_FAILURE, "give --address and --port");
	must(setrlimit(RLIMIT_NOFILE, &limit));
}

bool mode_is(const char *mode)
{
	return !strcmp(options.mode, mode);
}

struct name name_of(unsigned int listener)
{
	struct name name;

	for (size_t i = 0; i < sizeof(name.text); i++, listener /= 64)
		name.text[i] = '0' + listener % 64;
	return name;
}

/* Which listener the client's nth connection is for. */
unsigned int listener_for(unsigned int connection)
{
	return connection * STRIDE % options.listeners;
}

struct sockaddr_in address_of(unsigned int listener)
{
	struct sockaddr_in address = options.address;

	if (options.far_address.s_addr && listener % 2)
		address.sin_addr = options.far_address;
	if (options.port_each)
		address.sin_port = htons(ntohs(address.sin_port) + listener);
	return address;
}

/*
 * ib_cm refuses a number that the same adapter has used lately, so each side has a
 * range of its own, and each process a part of that.
 */
uint32_t made_up_qp_num(enum side side)
{
	static uint32_t used;

	if (!first_qp_num)
		first_qp_num = side << 22 | getpid() % 64 << 16;
	return first_qp_num + used++;
}

void start_made_up_qp_nums(uint32_t first)
{
	first_qp_num = first;
}

void report(const char *name, double value)
{
	printf("%s %.1f\n", name, value);
}

/* The same word as "cmfilter listen" prints. */
void report_ready(void)
{
	puts("listening");
	fflush(stdout);
}

void *allocate(size_t count, size_t size)
{
	return must_get(calloc(count, size));
}

void *allocate_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return memory;
}

/* The worker has said why. */
static void on_early_exit(int signal __attribute__((unused)))
{
	_exit(EXIT_FAILURE);
}

/* The worker dies with its parent, and its parent with it unless that resets SIGCHLD. */
void fork_worker(void (*work)(unsigned int number), unsigned int number)
{
	signal(SIGCHLD, on_early_exit);
	if (must(fork()))
		return;
	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	work(number);
	_exit(EXIT_SUCCESS);
}

int checked_result(int result, const char *call)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", call, strerror(-result));
	return result;
}
