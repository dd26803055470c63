/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the subcommands share. They call options.c, which calls prefixes.c, module.c, describe.c,
 * output.c, devices.c and process.c, each of which calls only those after it.
 */
#ifndef CMFILTER_COMMAND_H
#define CMFILTER_COMMAND_H

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "tools.h"

#define PAGE_RECORDS		256
#define MAX_HOST_ADDRESSES	32

/* The subcommands. Each gets its name in argv[0], and returns the exit status. */
int cmd_listen(int argc, char **argv);
int cmd_connect(int argc, char **argv);
int cmd_hold(int argc, char **argv);
int cmd_run(int argc, char **argv);
#define START_RANK "--start-rank"
int start_rank(char **words);
int cmd_pause(int argc, char **argv);
int cmd_resume(int argc, char **argv);
int cmd_drain(int argc, char **argv);
int cmd_guard(int argc, char **argv);
int cmd_clients(int argc, char **argv);
int cmd_requests(int argc, char **argv);
int cmd_connections(int argc, char **argv);
int cmd_monitor(int argc, char **argv);
int cmd_metrics(int argc, char **argv);
int cmd_list(int argc, char **argv);
int cmd_explain(int argc, char **argv);

/* prefixes.c */

struct prefixes {
	struct cmf_prefix *items;
	unsigned int count;
};

void add_prefixes(struct prefixes *list, const char *text, bool is_file, bool deny);

/* options.c. An option means the same in every subcommand that takes it. */

/* Every subcommand also takes --json and --help. There is room for 64. */
enum option_bit {
	OPT_PORT	= 1ULL << 0,
	OPT_UDP		= 1ULL << 1,
	OPT_JOB		= 1ULL << 2,
	OPT_SID		= 1ULL << 3,
	OPT_MATCH	= 1ULL << 4,
	OPT_ADDR	= 1ULL << 5,
	OPT_FROM	= 1ULL << 6,
	OPT_DEV		= 1ULL << 7,
	OPT_DATA	= 1ULL << 8,
	OPT_SHARE	= 1ULL << 9,
	OPT_BACKLOG	= 1ULL << 10,
	OPT_REPLY	= 1ULL << 11,
	OPT_REJECT	= 1ULL << 12,
	OPT_COUNT	= 1ULL << 13,
	OPT_QUIET	= 1ULL << 14,
	OPT_MESSAGE	= 1ULL << 15,
	OPT_TIMEOUT	= 1ULL << 16,
	OPT_RETRY	= 1ULL << 17,
	OPT_TOS		= 1ULL << 18,
	OPT_FOR		= 1ULL << 19,
	OPT_GROUP	= 1ULL << 20,
	OPT_PIN		= 1ULL << 21,
	OPT_JSON	= 1ULL << 22,
	OPT_HELP	= 1ULL << 23,
	OPT_WAIT	= 1ULL << 24,
	OPT_HOST_PORT	= 1ULL << 25,
	OPT_MINE	= 1ULL << 26,
	OPT_ON_DEMAND	= 1ULL << 27,
	OPT_PAUSED	= 1ULL << 28,
	OPT_PID		= 1ULL << 29,
	OPT_OWNER	= 1ULL << 30,
	OPT_BALANCE	= 1ULL << 31,
	OPT_GUARDED	= 1ULL << 32,
	OPT_EXACT	= 1ULL << 33,
	OPT_CANCEL	= 1ULL << 34,
	OPT_ALLOW	= 1ULL << 35,
	OPT_DENY	= 1ULL << 36,
	OPT_ALLOW_FILE	= 1ULL << 37,
	OPT_DENY_FILE	= 1ULL << 38,
	OPT_PER_CLIENT	= 1ULL << 39,
	OPT_RATE	= 1ULL << 40,
	OPT_LIFT	= 1ULL << 41,

	OPT_LISTS	= OPT_ALLOW | OPT_DENY | OPT_ALLOW_FILE | OPT_DENY_FILE,
	OPT_SERVICE	= OPT_PORT | OPT_UDP | OPT_JOB | OPT_SID,
	OPT_FILTER	= OPT_MATCH | OPT_ADDR | OPT_FROM | OPT_DEV,
	OPT_TRUST	= OPT_MINE | OPT_OWNER,
};

struct syntax {
	/* The whole text of --help */
	const char *help;
	uint64_t options;
	/* What the one operand is, if the subcommand needs one */
	const char *operand;
	/* The first operand and all that follows it are a command to run. */
	bool takes_command;
	bool service_is_optional;
	/* --addr and --from are addresses of one request, not networks of a filter. */
	bool describes_request;
};

struct options {
	/* The OPT_ bits of those on the command line */
	uint64_t given;
	/* For cmf_listen() or cmf_hold(): all that the options say of service and filter */
	struct cmf_listen_args listen;
	/* Of --dev, without a port. @listen has the name only if the device is absent. */
	char device_name[CMF_DEVICE_NAME_SIZE];
	/* The --data fields */
	struct cmf_filter data;
	struct cmf_address addr;
	/* How much of @addr counts */
	unsigned int addr_bits;
	struct cmf_address from;
	const char *reply;
	const char *message;
	uint64_t count;
	uint32_t timeout_ms;
	uint32_t wait_ms;
	struct port_set host_ports;
	uint8_t tos;
	int32_t pid;
	struct prefixes prefixes;
	uint32_t per_client;
	uint32_t rate;
	uint32_t rate_ms;
	/* The operand or the command, ending with NULL */
	char **operands;
};

/* Ends the program after --help and on wrong usage. Chooses text or JSON for output.h. */
void parse_options(struct options *options, const struct syntax *syntax, int argc, char **argv);
void add_host_ports(struct port_set *ports, uint16_t first, uint16_t last);
int host_value(struct cmf_address hosts[MAX_HOST_ADDRESSES], const char *text,
	       const struct cmf_address *from);

#define HELP_SERVICE \
	"\nSERVICE is one of:\n" \
	"  --port N [--udp]   a port, as rdma_cm has them; --udp for datagrams\n" \
	"  --job N            a job's service ID, with all 92 bytes of private data\n" \
	"                     (or N.STEP, or auto for the launcher's job and step)\n" \
	"  --sid ID           any 64-bit service ID\n"

#define HELP_SID_AUTO \
	"  --sid auto         a free job ID, chosen by the module and printed\n"

#define HELP_FILTER \
	"\nFILTER is any of these; with none, it takes what no other filter matches:\n" \
	"  --match FIELD      the private data has this field; may be repeated\n" \
	"  --addr IP[/BITS]   the client connected to this address (ports only)\n" \
	"  --from IP[/BITS]   the client has this address (ports only)\n" \
	"  --dev NAME[/PORT]  the request arrived on this RDMA device, or this port of it\n" \
	"A link-local IP may name its link, as in fe80::1%eth0.\n"

#define HELP_FIELD \
	"\nFIELD is OFFSET:TYPE=VALUE[/MASK]. OFFSET counts from the application's first\n" \
	"byte. TYPE is u8, be16, be32, be64, le16, le32, le64, hex or str; a str includes\n" \
	"its closing zero. Examples: 0:be32=17  3:u8=2/0x03  8:str=db  0:hex=f6ab0e18\n"

#define HELP_TRUST \
	"  --owner USER       join the service if this user has opened it, not only you or root\n" \
	"  --mine             join it only if you have opened it\n"

#define HELP_GUARDED \
	"  --guarded          refuse every request while the service has no guard's rules\n"

#define HELP_COMMON \
	"  --json             print JSON\n" \
	"  --help             print this text\n"

/* module.c */

/* A walk through a service's members. At its end, @count is 0 or a negative errno. */
struct members {
	int fd;
	uint64_t service_id;
	struct cmf_cursor cursor;
	int count, next;
	struct cmf_member_info page[64];
};

/* A walk through the services that the options name, with one step for each owner of a port. */
struct services {
	/* Blank, and made to mean the current owner */
	int fd;
	const struct options *options;
	struct cmf_service_info current;
	/* The caller may not see its members. */
	bool is_hidden;
	struct cmf_cursor ids, owners;
	bool walks_owners, found_any, saw_any;
};

int must_open_module(void);
void __noreturn fail_for_service(const char *action, uint64_t service_id, int error);
void __noreturn fail_to_join(const struct cmf_listen_args *args, const char *action, int error);
bool warn_about_filter(const struct options *options);
void warn_about_devices(int fd, uint64_t service_id);
int must_join(struct options *options, bool as_holder);

/* Both end the program if a named service is not there, and the second if it is hidden too. */
bool next_service(struct services *all, const char *action);
bool next_visible_service(struct services *all, const char *action);
void check_listing(int ret, uint64_t service_id);
const struct cmf_member_info *next_member(struct members *all);
int explain_overlap(int fd, uint64_t service_id, const struct cmf_member_info *one,
		    const struct cmf_member_info *other, uint8_t fill,
		    struct cmf_explain_args *answer);

/* devices.c */
bool has_devices(void);
int only_device(void);
const char *device_name(uint32_t index);
void set_device(struct cmf_listen_args *args, const char *name, uint8_t port_num);
bool host_has_address(const struct cmf_address *network, unsigned int bits);

/* run_check.c. Both end the program with a message if they fail. */
const char *must_find_program(const char *name, const char *search_path);
void check_takes_preload(char **command, const char *preload);

/* process.c. A failure prints one line, as warning() does. */
void __noreturn __printf(1, 2) fail(const char *format, ...);
void __noreturn __printf(1, 2) fail_usage(const char *format, ...);
void __noreturn fail_to_run(const char *command, int error);
/* Zeroed memory, or the end of the program */
void *must_allocate(size_t size);
void *must_resize(void *array, size_t count, size_t size);
/* Makes room for one more in an array of @count that only this has sized. */
void *must_extend(void *array, size_t count, size_t size);
/* On the monotonic clock */
int64_t now_ms(void);
void notify_ready(void);
void exit_on_stop_signals(void);

#endif
