// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The command line. Wrong usage ends the program. */
#include <ctype.h>
#include <getopt.h>
#include <grp.h>
#include <net/if.h>
#include <pwd.h>

#include "command.h"
#include "output.h"

#define BLANKS " \t\n\v\f\r"
/* What getopt_long() returns for the first option of the table, clear of any letter */
#define FIRST_CODE 256
#define REPEATABLE (OPT_MATCH | OPT_DATA | OPT_HOST_PORT | OPT_LISTS)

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
	{ OPT_OWNER, "owner", true },		{ OPT_JSON, "json", false },
	{ OPT_BALANCE, "balance", true },	{ OPT_GUARDED, "guarded", false },
	{ OPT_EXACT, "exact", false },		{ OPT_CANCEL, "cancel", false },
	{ OPT_ALLOW, "allow", true },		{ OPT_ALLOW_FILE, "allow-file", true },
	{ OPT_DENY, "deny", true },		{ OPT_DENY_FILE, "deny-file", true },
	{ OPT_RATE, "rate", true },		{ OPT_PER_CLIENT, "per-client", true },
	{ OPT_LIFT, "lift", false },		{ OPT_HELP, "help", false },
};

/* An option as it was typed. What a field means depends on the service, which may follow it. */
struct setting {
	const struct known_option *option;
	const char *text;
};

static uint64_t number_value(const char *option, const char *text, uint64_t min, uint64_t max)
{
	uint64_t number;
	int ret = cmf_parse_number(&number, text, max);

	if (ret == -EINVAL)
		fail_usage("--%s '%s' is not a number; write it in decimal, or in hex after 0x",
			   option, text);
	if (ret || number < min)
		fail_usage("--%s '%s' is out of range; give %" PRIu64 " to %" PRIu64,
			   option, text, min, max);
	return number;
}

/* The caller frees it. */
static char *trimmed_copy(const char *text)
{
	struct span kept = cmf_span_trim(span_of(text));

	return memcpy(must_allocate(span_len(kept) + 1), kept.start, span_len(kept));
}

static bool is_word(const char *text, const char *word)
{
	char *trimmed = trimmed_copy(text);
	bool same = !strcasecmp(trimmed, word);

	free(trimmed);
	return same;
}

/* Any byte may be meant, but this one is what a file from Windows adds to each line. */
static const char *text_value(const char *option, const char *text)
{
	if (*text && text[strlen(text) - 1] == '\r')
		fail_usage("--%s '%s' ends with a carriage return; remove it", option, text);
	return text;
}

/* Reads a unit and moves past it. Returns its milliseconds, or 0 if it is unknown. */
static unsigned int read_unit(const char **text, unsigned int previous)
{
	static const struct {
		const char *name;
		unsigned int ms;
	} units[] = {
		{ "ms", 1 }, { "msec", 1 }, { "s", 1000 }, { "sec", 1000 },
		{ "m", 60000 }, { "min", 60000 }, { "h", 3600000 },
	};
	const char *name = *text + strspn(*text, BLANKS);
	size_t len = strcspn(name, "0123456789." BLANKS);

	*text = name + len + strspn(name + len, BLANKS);
	/* A bare number counts seconds, which is not what 1h30 or 1s500 would mean. */
	if (!*name)
		return !previous || previous == 60000 ? 1000 : 0;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strlen(units[i].name) == len && !strncasecmp(units[i].name, name, len))
			return units[i].ms;
	return 0;
}

/* In milliseconds */
static uint32_t time_value(const char *option, const char *text, uint32_t min, uint32_t max)
{
	char *copy = trimmed_copy(text);
	const char *rest = copy;
	unsigned int unit = 0;
	double ms = 0;

	do {
		size_t digits = strspn(rest, "0123456789.");
		char *end;
		double amount = strtod(rest, &end);

		/* strtod() alone would also take signs, exponents and "inf". */
		if (digits && end == rest + digits) {
			rest = end;
			unit = read_unit(&rest, unit);
		} else {
			unit = 0;
		}
		if (!unit)
			fail_usage("--%s '%s' is not a time; write it like 500ms, 2s, 1m or 1h",
				   option, text);
		ms += amount * unit;
	} while (*rest);
	free(copy);

	if (ms >= min && ms <= max && (ms >= 1 || ms == 0))
		return (uint32_t)(ms + 0.5);
	if (max == CMF_MAX_HOLD_MS)
		fail_usage("--%s '%s' is out of range; give %ums to the module's deadline, %s",
			   option, text, min, "which is 900s by default, and 960s at most");
	fail_usage("--%s '%s' is out of range; give %ums to %uh", option, text, min, max / 3600000);
}

/* N/TIME, where a unit alone is one of it */
static void rate_value(struct options *options, const char *text)
{
	char *copy = trimmed_copy(text), *period = copy, *count = strsep(&period, "/"), *time;

	if (!period || !*period)
		fail_usage("--rate '%s' has no time; write it like 20/s or 100/10s", text);
	period += strspn(period, BLANKS);
	if (asprintf(&time, "%s%s", isalpha((unsigned char)*period) ? "1" : "", period) < 0)
		fail("out of memory");
	options->rate = number_value("rate", count, 1, UINT32_MAX);
	options->rate_ms = time_value("rate's time", time, 1, CMF_MAX_RATE_MS);
	free(time);
	free(copy);
}

static uint32_t balance_value(const char *text)
{
	if (is_word(text, "clients") || is_word(text, "client"))
		return CMF_LISTEN_SHARE | CMF_LISTEN_CLIENTS;
	if (is_word(text, "connections") || is_word(text, "connection"))
		return CMF_LISTEN_SHARE;
	fail_usage("--balance '%s' is neither clients nor connections", text);
}

static uint64_t job_value(const char *text)
{
	char *step = trimmed_copy(text), *job = strsep(&step, ".");
	char error[CMF_ERROR_SIZE];
	struct cmf_launch launch = {};

	if (is_word(text, "auto")) {
		if (cmf_read_launch(&launch, NULL, error))
			fail_usage("--job auto: %s", error);
	} else {
		launch.job = number_value("job", job, 0, UINT32_MAX);
		launch.step = step ? number_value("job's step", step, 0, UINT32_MAX) : 0;
	}
	free(job);
	return cmf_step_service(launch.job, launch.step);
}

void add_host_ports(struct port_set *ports, uint16_t first, uint16_t last)
{
	size_t i = 0;

	while (i < MAX_HOST_RANGES && ports->ranges[i].first &&
	       (ports->ranges[i].first != first || ports->ranges[i].last != last))
		i++;
	if (i == MAX_HOST_RANGES)
		fail_usage("--host-port takes %u ports or ranges at most; join some, as in N-M",
			   MAX_HOST_RANGES);
	ports->ranges[i].first = first;
	ports->ranges[i].last = last;
}

static void ports_value(struct port_set *ports, const char *option, const char *text)
{
	char *list = trimmed_copy(text), *rest = list;

	while (rest) {
		char *last = strsep(&rest, ",");
		uint16_t first = number_value(option, strsep(&last, "-"), 1, UINT16_MAX);

		add_host_ports(ports, first,
			       last ? number_value(option, last, first, UINT16_MAX) : first);
	}
	free(list);
}

static const char *address_problem(int error)
{
	if (error == -ERANGE)
		return "has a prefix longer than the address, or below 96 after ::ffff:";
	if (error == -ENODEV)
		return "names an interface that does not exist; see 'ip link'";
	return "is not an IP address; write it like 192.0.2.1 or 2001:db8::1, without a port";
}

/* The library takes any number as a scope. */
static int check_scope(const struct cmf_address *address)
{
	char name[IF_NAMESIZE];

	return address->scope_id && !if_indextoname(address->scope_id, name) ? -ENODEV : 0;
}

/* With @prefix_bits NULL, a network is refused. */
static struct cmf_address address_value(const char *option, const char *text,
					unsigned int *prefix_bits)
{
	struct cmf_address address;
	int ret = cmf_parse_address(&address, prefix_bits, text) ?: check_scope(&address);

	if (is_word(text, "localhost") || (!ret && is_loopback(&address)))
		fail_usage("--%s '%s' is %s", option, text, error_text(-EADDRNOTAVAIL));
	if (ret && !prefix_bits && strchr(text, '/'))
		fail_usage("--%s '%s' is a network; a request has one address", option, text);
	if (ret)
		fail_usage("--%s '%s' %s", option, text, address_problem(ret));
	return address;
}

/* Completes the scope of @host, and returns why it cannot be reached from @from, or NULL. */
static const char *host_problem(struct cmf_address *host, const struct cmf_address *from)
{
	if (from->family && from->family != host->family)
		return "and --from must both be IPv4 or both be IPv6";
	if (!is_link_local(host))
		return NULL;
	if (!host->scope_id)
		host->scope_id = from->scope_id;
	if (!host->scope_id)
		return "is link-local; add its interface, as in fe80::1%eth0";
	if (from->scope_id && from->scope_id != host->scope_id)
		return "and --from name different interfaces; a request has one link";
	return check_scope(host) ? address_problem(-ENODEV) : NULL;
}

/* Returns how many of the host's addresses go with @from, which may be empty. */
int host_value(struct cmf_address hosts[MAX_HOST_ADDRESSES], const char *text,
	       const struct cmf_address *from)
{
	int count = cmf_lookup_addresses(hosts, MAX_HOST_ADDRESSES, text), usable = 0;
	const char *problem = NULL;

	if (is_word(text, "localhost") ||
	    (count > 0 && (is_loopback(&hosts[0]) || is_wildcard(&hosts[0]))))
		fail("'%s' is %s", text, error_text(-EADDRNOTAVAIL));
	if (count == -ENOENT)
		fail("unknown host '%s'; check the name, or give its IP address", text);
	if (count == -EAGAIN || count == -ENOMEM)
		fail("cannot look up host '%s' now; try again, or give its IP address", text);

	for (int i = 0; i < count; i++) {
		problem = host_problem(&hosts[i], from);
		if (!problem)
			hosts[usable++] = hosts[i];
	}
	if (!usable)
		fail_usage("host '%s' %s", text, problem ?: address_problem(count));
	return usable;
}

/* NAME[/PORT] */
static void device_value(struct options *options, const char *text)
{
	char *copy = trimmed_copy(text), *port_text = copy;
	char *name = trimmed_copy(strsep(&port_text, "/"));
	uint64_t port_num = 0;

	if (!*name || strlen(name) >= CMF_DEVICE_NAME_SIZE || strpbrk(name, BLANKS) ||
	    (port_text && (cmf_parse_number(&port_num, port_text, UINT8_MAX) || !port_num)))
		fail_usage("--dev '%s' is not a device; write it like rxe0, or rxe0/1 for a port",
			   text);
	memcpy(options->device_name, name, strlen(name));
	set_device(&options->listen, name, port_num);
	free(name);
	free(copy);
}

/* Of --group or --owner */
static uint32_t id_value(const char *option, const char *text, bool is_group)
{
	char *name = trimmed_copy(text);
	const struct passwd *user = is_group ? NULL : getpwnam(name);
	const struct group *group = is_group ? getgrnam(name) : NULL;
	uint64_t id = user ? user->pw_uid : group ? group->gr_gid : 0;

	free(name);
	if (!user && !group && cmf_parse_number(&id, text, UINT32_MAX - 1))
		fail_usage("--%s '%s' is neither a %s's name nor a number", option, text,
			   is_group ? "group" : "user");
	return id;
}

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

/* Whether @word is one of @options, as in "--port" or "--port=1" */
static bool names_option(const char *word, uint64_t options)
{
	size_t len = strcspn(word, "=");

	for (size_t i = 0; i < ARRAY_SIZE(known_options) && !strncmp(word, "--", 2); i++) {
		const struct known_option *option = &known_options[i];

		if (strlen(option->name) == len - 2 && !strncmp(word + 2, option->name, len - 2))
			return option->bit & options;
	}
	return false;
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
		if (optarg == argv[optind - 1] && names_option(optarg, UINT64_MAX))
			fail_usage("--%s needs a value; if '%s' is that, join the two with '='",
				   option->name, optarg);
		given |= option->bit;
		*settings++ = (struct setting){ option, optarg };
	}
	return given;
}

static void check_operands(char **operands, const struct syntax *syntax, const char *command)
{
	const char *excess;

	if (syntax->takes_command) {
		for (char **word = operands; *word && strcmp(operands[-1], "--") != 0; word++)
			if (names_option(*word, syntax->options))
				fail_usage("%s would go to '%s'; put options first, then '--' %s",
					   *word, *operands, "and the command");
		return;
	}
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
	if ((given & OPT_TRUST) == OPT_TRUST)
		fail_usage("--mine trusts no other user, and --owner names one; keep one");
	if (!services && !syntax->service_is_optional)
		fail_usage("%s needs %s", command, syntax->options & OPT_SID ?
			   "a service: --port N, --job N or --sid ID" : "--port N or --job N");
}

static void set_service(struct options *options, const struct syntax *syntax,
			const struct setting *setting)
{
	__u64 *id = &options->listen.service_id;
	uint64_t bit = setting->option->bit;
	const char *text = setting->text;

	if (bit == OPT_PORT) {
		uint16_t port = number_value("port", text, 1, UINT16_MAX);

		*id = options->given & OPT_UDP ? cmf_udp_service(port) : cmf_port_service(port);
	} else if (bit == OPT_JOB) {
		*id = job_value(text);
	} else if (bit == OPT_SID && is_word(text, "auto")) {
		/* Only those that choose whom to trust open a service. */
		if (!(syntax->options & OPT_MINE))
			fail_usage("--sid auto is for listen and hold; give the ID they print");
		options->listen.flags |= CMF_LISTEN_ASSIGN;
	} else if (bit == OPT_SID) {
		*id = number_value("sid", text, 0, UINT64_MAX);
		if (*id == CMF_SERVICE_TCP || *id == CMF_SERVICE_UDP)
			fail_usage("--sid '%s' stands for port 0, which is not a port", text);
		if (!*id && syntax->service_is_optional)
			fail_usage("--sid '%s' would stand for all services; leave it out", text);
	}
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
	if (side == CMF_SIDE_LOCAL)
		options->addr_bits = bits;
	if (cmf_filter_add_address(&options->listen.filter, side, address, bits))
		fail_usage("--%s '%s' contradicts the rest of the filter", name, setting->text);
}

static void apply(struct options *options, const struct syntax *syntax,
		  const struct setting *setting)
{
	const char *name = setting->option->name, *text = setting->text;
	struct cmf_listen_args *listen = &options->listen;
	uint64_t bit = setting->option->bit;
	char error[CMF_ERROR_SIZE];

	switch (bit) {
	case OPT_MATCH:
	case OPT_DATA:
		if (cmf_parse_field(bit == OPT_MATCH ? &listen->filter : &options->data,
				    listen->service_id, text, error))
			fail_usage("--%s %s", name, error);
		break;
	case OPT_ADDR:
	case OPT_FROM:
		set_address(options, syntax, setting);
		break;
	case OPT_DEV:
		device_value(options, text);
		break;
	case OPT_SHARE:
		listen->flags |= CMF_LISTEN_SHARE;
		break;
	case OPT_BALANCE:
		listen->flags |= balance_value(text);
		break;
	case OPT_GUARDED:
		listen->flags |= CMF_LISTEN_GUARDED;
		break;
	case OPT_ALLOW:
	case OPT_DENY:
	case OPT_ALLOW_FILE:
	case OPT_DENY_FILE:
		add_prefixes(&options->prefixes, text, bit & (OPT_ALLOW_FILE | OPT_DENY_FILE),
			     bit & (OPT_DENY | OPT_DENY_FILE));
		break;
	case OPT_PER_CLIENT:
		options->per_client = number_value(name, text, 1, UINT32_MAX);
		break;
	case OPT_RATE:
		rate_value(options, text);
		break;
	case OPT_MINE:
		listen->flags |= CMF_LISTEN_MINE;
		break;
	case OPT_OWNER:
		if (listen->flags & CMF_LISTEN_ASSIGN)
			fail_usage("--sid auto opens a service of your own; leave out --owner");
		listen->flags |= CMF_LISTEN_OWNER;
		listen->owner = id_value(name, text, false);
		break;
	case OPT_PID:
		options->pid = (int32_t)number_value(name, text, 1, INT32_MAX);
		break;
	case OPT_BACKLOG:
		listen->backlog = number_value(name, text, 1, UINT32_MAX);
		break;
	case OPT_FOR:
		listen->hold_ms = time_value(name, text, 1, CMF_MAX_HOLD_MS);
		break;
	case OPT_GROUP:
		listen->flags |= CMF_LISTEN_GROUP;
		listen->group = id_value(name, text, true);
		break;
	case OPT_REPLY:
		options->reply = text_value(name, text);
		break;
	case OPT_MESSAGE:
		options->message = text_value(name, text);
		break;
	case OPT_COUNT:
		options->count = number_value(name, text, 1, UINT64_MAX);
		break;
	case OPT_TOS:
		options->tos = number_value(name, text, 0, UINT8_MAX);
		break;
	case OPT_WAIT:
		options->wait_ms = time_value(name, text, 0, CMF_MAX_HOLD_MS);
		break;
	case OPT_HOST_PORT:
		ports_value(&options->host_ports, name, text);
		break;
	case OPT_TIMEOUT:
		options->timeout_ms = time_value(name, text, 1, INT32_MAX);
		break;
	}
}

void parse_options(struct options *options, const struct syntax *syntax, int argc, char **argv)
{
	struct setting *settings = must_allocate(argc * sizeof(*settings));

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
	choose_json(options->given & OPT_JSON);
}
