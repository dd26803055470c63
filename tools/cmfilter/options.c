// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address_kind.h"
#include "message.h"
#include "options.h"
#include "output.h"
#include "values.h"

/* What getopt_long() returns for the first option of the table, clear of any letter */
#define FIRST_CODE 256
#define REPEATABLE (OPT_MATCH | OPT_DATA | OPT_HOST_PORT)

static const struct known_option {
	uint64_t bit;
	const char *name;
	bool has_value;
} known_options[] = {
	{ OPT_PORT, "port", true },		{ OPT_UDP, "udp", false },
	{ OPT_JOB, "job", true },		{ OPT_SID, "sid", true },
	{ OPT_MATCH, "match", true },		{ OPT_ADDR, "addr", true },
	{ OPT_FROM, "from", true },		{ OPT_DEV, "dev", true },
	{ OPT_DATA, "data", true },		{ OPT_SHARE, "share", false },
	{ OPT_BACKLOG, "backlog", true },	{ OPT_REPLY, "reply", true },
	{ OPT_REJECT, "reject", false },	{ OPT_COUNT, "count", true },
	{ OPT_QUIET, "quiet", false },		{ OPT_MESSAGE, "message", true },
	{ OPT_TIMEOUT, "timeout", true },	{ OPT_RETRY, "retry", false },
	{ OPT_TOS, "tos", true },		{ OPT_FOR, "for", true },
	{ OPT_GROUP, "group", true },		{ OPT_PIN, "pin", false },
	{ OPT_WAIT, "wait", true },		{ OPT_HOST_PORT, "host-port", true },
	{ OPT_MINE, "mine", false },		{ OPT_ON_DEMAND, "on-demand", false },
	{ OPT_PAUSED, "paused", false },	{ OPT_PID, "pid", true },
	{ OPT_JSON, "json", false },		{ OPT_HELP, "help", false },
};

/* An option as it was typed. What a field means depends on the service, which may follow it. */
struct setting {
	const struct known_option *option;
	const char *text;
};

static void __noreturn fail_unknown(int code, char **argv)
{
	const char *word = argv[optind - 1];

	if (code == ':')
		fail_usage("%s needs a value; see 'cmfilter %s --help'", word, argv[0]);
	if (optopt >= FIRST_CODE)
		fail_usage("'%s': that option takes no value", word);
	if (optopt)
		fail_usage("unknown option '-%c'; see 'cmfilter %s --help'", optopt, argv[0]);
	fail_usage("unknown option '%s'; see 'cmfilter %s --help'", word, argv[0]);
}

static void __noreturn fail_misplaced(const struct known_option *option,
				      const struct syntax *syntax, const char *command)
{
	if (option->bit == OPT_MATCH && syntax->options & OPT_DATA)
		fail_usage("%s takes no --match; a request's bytes are given with --data", command);
	if (option->bit == OPT_DATA && syntax->options & OPT_MATCH)
		fail_usage("%s takes no --data; a filter's bytes are given with --match", command);
	fail_usage("%s takes no --%s; see 'cmfilter %s --help'", command, option->name, command);
}

/* Fills @settings, which ends with an empty one, and returns their bits. */
static uint64_t collect(struct setting *settings, const struct syntax *syntax, int argc,
			char **argv)
{
	const char *letters = syntax->takes_command ? "+:h" : ":h";
	struct option table[ARRAY_SIZE(known_options) + 1] = {};
	uint64_t given = 0;
	int code;

	for (int i = 0; i < (int)ARRAY_SIZE(known_options); i++)
		table[i] = (struct option){ known_options[i].name, known_options[i].has_value,
					    NULL, FIRST_CODE + i };

	while ((code = getopt_long(argc, argv, letters, table, NULL)) != -1) {
		const struct known_option *option;

		if (code < FIRST_CODE && code != 'h')
			fail_unknown(code, argv);
		option = code == 'h' ? NULL : &known_options[code - FIRST_CODE];
		if (!option || option->bit == OPT_HELP) {
			fputs(syntax->help, stdout);
			flush_output();
			exit(EXIT_SUCCESS);
		}
		if (!(option->bit & (syntax->options | OPT_JSON)))
			fail_misplaced(option, syntax, argv[0]);
		if (option->has_value && option->bit & given & ~REPEATABLE)
			fail_usage("--%s is given twice; keep one", option->name);
		given |= option->bit;
		*settings++ = (struct setting){ option, optarg };
	}
	return given;
}

static void check_operands(char **operands, const struct syntax *syntax, const char *command)
{
	const char *excess;

	if (syntax->takes_command)
		return;
	if (syntax->operand && !operands[0])
		fail_usage("%s needs a %s; see 'cmfilter %s --help'", command, syntax->operand,
			   command);
	excess = operands[syntax->operand ? 1 : 0];
	if (excess)
		fail_usage("unexpected argument '%s'; see 'cmfilter %s --help'", excess, command);
}

static void check_service_options(uint64_t given, const struct syntax *syntax,
				  const char *command)
{
	int services = __builtin_popcountll(given & (OPT_PORT | OPT_JOB | OPT_SID));

	if (services > 1)
		fail_usage("give only one of --port, --job and --sid");
	if (given & OPT_UDP && !(given & OPT_PORT))
		fail_usage("--udp goes with --port N");
	if (!services && !syntax->service_is_optional)
		fail_usage("%s needs %s", command, syntax->options & OPT_SID ?
			   "a service: --port N, --job N or --sid ID" : "--port N or --job N");
}

static void set_sid(struct cmf_listen_args *listen, const struct syntax *syntax, const char *text)
{
	if (!strcasecmp(text, "auto")) {
		/* Only those that take a filter open a service. */
		if (!(syntax->options & OPT_MATCH) || syntax->needs_open_service)
			fail_usage("--sid auto is for listen and hold; give the ID they print");
		listen->flags |= CMF_LISTEN_ASSIGN;
		return;
	}
	listen->service_id = number_value("sid", text, 0, UINT64_MAX);
	if (listen->service_id == CMF_SERVICE_TCP || listen->service_id == CMF_SERVICE_UDP)
		fail_usage("--sid '%s' stands for port 0, which is not a port", text);
}

static void set_service(struct options *options, const struct syntax *syntax,
			const struct setting *setting)
{
	struct cmf_listen_args *listen = &options->listen;
	const char *text = setting->text;
	uint16_t port;

	switch (setting->option->bit) {
	case OPT_PORT:
		port = number_value("port", text, 1, UINT16_MAX);
		listen->service_id = options->given & OPT_UDP ? cmf_udp_service(port) :
								cmf_port_service(port);
		break;
	case OPT_JOB:
		listen->service_id = job_value(text);
		break;
	case OPT_SID:
		set_sid(listen, syntax, text);
		break;
	}
}

static void add_field(struct cmf_filter *filter, uint64_t service_id, const struct setting *setting)
{
	char error[CMF_ERROR_SIZE];

	if (cmf_parse_field(filter, service_id, setting->text, error))
		fail_usage("--%s %s", setting->option->name, error);
}

static void set_address(struct options *options, const struct syntax *syntax,
			const struct setting *setting)
{
	enum cmf_side side = setting->option->bit == OPT_ADDR ? CMF_SIDE_LOCAL : CMF_SIDE_PEER;
	struct cmf_address *address = side == CMF_SIDE_LOCAL ? &options->addr : &options->from;
	const char *name = setting->option->name;
	unsigned int bits = 0;

	*address = address_value(name, setting->text, syntax->describes_request ? NULL : &bits);
	if (options->addr.family && options->from.family &&
	    options->addr.family != options->from.family)
		fail_usage("--addr and --from must both be IPv4 or both be IPv6");
	if (cmf_place_add_address(&options->listen.place, address))
		fail_usage("--addr and --from name different interfaces; a request has one link");
	if (syntax->describes_request)
		return;

	if (!cmf_data_offset(options->listen.service_id))
		fail_usage("--%s needs --port: only requests to a port carry addresses", name);
	/* As for bind(), a plain 0.0.0.0 or :: is any address of that family. */
	if (is_wildcard(address) && !strchr(setting->text, '/'))
		bits = 0;
	if (cmf_filter_add_address(&options->listen.filter, side, address, bits))
		fail_usage("--%s '%s' contradicts the rest of the filter", name, setting->text);
}

static void apply(struct options *options, const struct syntax *syntax,
		  const struct setting *setting)
{
	const char *name = setting->option->name, *text = setting->text;
	struct cmf_listen_args *listen = &options->listen;

	switch (setting->option->bit) {
	case OPT_MATCH:
		add_field(&listen->filter, listen->service_id, setting);
		break;
	case OPT_DATA:
		add_field(&options->data, listen->service_id, setting);
		break;
	case OPT_ADDR:
	case OPT_FROM:
		set_address(options, syntax, setting);
		break;
	case OPT_DEV:
		device_value(listen, options->device_name, text);
		break;
	case OPT_SHARE:
		listen->flags |= CMF_LISTEN_SHARE;
		break;
	case OPT_MINE:
		listen->flags |= CMF_LISTEN_MINE;
		break;
	case OPT_PID:
		options->pid = (int32_t)number_value(name, text, 1, INT32_MAX);
		break;
	case OPT_BACKLOG:
		listen->backlog = number_value(name, text, 1, UINT32_MAX);
		break;
	case OPT_FOR:
		listen->hold_ms = time_value(name, text);
		break;
	case OPT_GROUP:
		listen->flags |= CMF_LISTEN_GROUP;
		listen->group = group_value(text);
		break;
	case OPT_REPLY:
		options->reply = text;
		break;
	case OPT_MESSAGE:
		options->message = text;
		break;
	case OPT_COUNT:
		options->count = number_value(name, text, 1, UINT64_MAX);
		break;
	case OPT_TOS:
		options->tos = number_value(name, text, 0, UINT8_MAX);
		break;
	case OPT_WAIT:
		options->wait_ms = time_or_zero_value(name, text);
		break;
	case OPT_HOST_PORT:
		ports_value(&options->host_ports, name, text);
		break;
	case OPT_TIMEOUT:
		options->timeout_ms = time_value(name, text);
		break;
	}
}

void parse_options(struct options *options, const struct syntax *syntax, int argc, char **argv)
{
	struct setting *settings = must_allocate(argc * sizeof(*settings));
	size_t header;

	*options = (struct options){ .reply = "" };
	options->given = collect(settings, syntax, argc, argv);
	options->operands = argv + optind;
	check_operands(options->operands, syntax, argv[0]);
	check_service_options(options->given, syntax, argv[0]);

	for (const struct setting *setting = settings; setting->option; setting++)
		set_service(options, syntax, setting);
	for (const struct setting *setting = settings; setting->option; setting++)
		apply(options, syntax, setting);
	free(settings);

	header = cmf_data_offset(options->listen.service_id);
	options->data_len = unpadded_len(options->data.mask + header, CMF_MATCH_SIZE - header);
	choose_json(options->given & OPT_JSON);
}
