/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The command line. An option means the same in every subcommand that takes it. */
#ifndef CMFILTER_OPTIONS_H
#define CMFILTER_OPTIONS_H

#include <stdbool.h>

#include "rule.h"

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

	OPT_SERVICE	= OPT_PORT | OPT_UDP | OPT_JOB | OPT_SID,
	OPT_FILTER	= OPT_MATCH | OPT_ADDR | OPT_FROM | OPT_DEV,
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
	/* It takes a filter, but opens no service with that. */
	bool needs_open_service;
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
	/* The --data fields, and how far they reach from the application's first byte */
	struct cmf_filter data;
	size_t data_len;
	struct cmf_address addr;
	struct cmf_address from;
	const char *reply;
	const char *message;
	uint64_t count;
	uint32_t timeout_ms;
	uint32_t wait_ms;
	struct port_set host_ports;
	uint8_t tos;
	int32_t pid;
	/* The operand or the command, ending with NULL */
	char **operands;
};

/* Ends the program after --help and on wrong usage. Chooses text or JSON for output.h. */
void parse_options(struct options *options, const struct syntax *syntax, int argc, char **argv);

static inline const uint8_t *request_data(const struct options *options)
{
	return options->data.value + cmf_data_offset(options->listen.service_id);
}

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

#define HELP_MINE \
	"  --mine             fail if another user has opened the service, even as root\n"

#define HELP_COMMON \
	"  --json             print JSON\n" \
	"  --help             print this text\n"

#endif
