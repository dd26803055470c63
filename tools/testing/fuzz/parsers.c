// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A libFuzzer target that checks the promises of the parser that $CMF_PARSER names. */
#include <arpa/inet.h>
#include <rdma/rdma_user_cm.h>

#include "../../cmfilter/output.h"
#include "../../preload/ucma.h"
#include "fakes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_error(const char error[CMF_ERROR_SIZE])
{
	size_t len = strnlen(error, CMF_ERROR_SIZE);

	/* One that fills the buffer has lost the end of its advice. */
	assert(len > 0 && len < CMF_ERROR_SIZE - 1);
	for (size_t i = 0; i < len; i++)
		assert(error[i] >= ' ' && error[i] <= '~');
}

static void check_growth(const struct cmf_filter *before, const struct cmf_filter *after,
			 uint64_t service)
{
	assert(!after->flags && !after->device);
	for (size_t i = 0; i < CMF_MATCH_SIZE; i++) {
		assert(!(after->value[i] & ~after->mask[i]));
		assert((after->mask[i] & before->mask[i]) == before->mask[i]);
		assert((after->value[i] & before->mask[i]) == before->value[i]);
		assert(i >= cmf_data_offset(service) || !after->mask[i]);
	}
}

static void add_field(struct cmf_filter *filter, uint64_t service, const char *text)
{
	struct cmf_filter before = *filter, without_error = *filter;
	char error[CMF_ERROR_SIZE] = "";
	int result = cmf_parse_field(filter, service, text, error);

	assert(cmf_parse_field(&without_error, service, text, NULL) == result);
	if (result) {
		assert(result == -EINVAL || result == -ERANGE || result == -EEXIST);
		check_error(error);
		assert(!memcmp(filter, &before, sizeof(before)));
	} else {
		check_growth(&before, filter, service);
	}
}

static void check_round_trip(const struct cmf_filter *filter, uint64_t service)
{
	struct cmf_filter again = {};
	char text[CMF_FIELD_SIZE];
	size_t offset = 0;

	while (cmf_format_field(filter, service, &offset, text))
		assert(!cmf_parse_field(&again, service, text, NULL));
	assert(!memcmp(&again, filter, sizeof(again)));
}

static void fuzz_fields(void)
{
	struct cmf_filter for_port = {}, for_job = {};

	for (char **line = input.lines; *line; line++) {
		add_field(&for_port, cmf_port_service(1), *line);
		add_field(&for_job, cmf_job_service(1), *line);
	}
	check_round_trip(&for_port, cmf_port_service(1));
	check_round_trip(&for_job, cmf_job_service(1));
}

static void fuzz_addresses(void)
{
	struct cmf_address address, again, hosts[MAX_HOST_ADDRESSES] = {}, from = {};
	const char *text = input.lines[0];
	char formatted[CMF_ADDRESS_SIZE];
	struct cmf_filter filter = {};
	unsigned int bits, bits_again;
	struct in6_addr bytes;

	if (ATTEMPT(host_value(hosts, text, &from)) == RETURNED)
		assert(!is_wildcard(hosts) && is_link_local(hosts) == !!hosts->scope_id);
	if (cmf_parse_address(&address, &bits, text)) {
		assert(!inet_pton(AF_INET, text, &bytes) && !inet_pton(AF_INET6, text, &bytes));
		return;
	}
	assert(!cmf_parse_address(&again, NULL, cmf_format_address(&address, formatted)));
	assert(!memcmp(&again, &address, sizeof(again)));

	assert(!cmf_filter_add_address(&filter, CMF_SIDE_PEER, &address, bits));
	assert(!cmf_filter_get_address(&filter, CMF_SIDE_PEER, &again, &bits_again));
	assert(bits_again == bits && again.family == address.family);
}

/* Plain digits mean what they do to the C library, and a limit is exact. */
static void fuzz_numbers(void)
{
	const char *text = input.lines[0];
	uint64_t number, expected;
	int ret = cmf_parse_number(&number, text, UINT64_MAX);
	char *end;

	errno = 0;
	expected = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (*text >= '0' && *text <= '9' && !*end)
		assert(ret == -errno && (ret || number == expected));
	if (ret || !number)
		return;
	assert(!cmf_parse_number(&expected, text, number));
	assert(cmf_parse_number(&expected, text, number - 1) == -ERANGE);
}

static bool parse(struct options *options, bool takes_command, char **words)
{
	struct syntax syntax = { "", UINT64_MAX, .takes_command = takes_command };
	char *argv[input.count + 2 * CMF_MATCH_SIZE];
	int argc = 1;

	argv[0] = "fuzz";
	while ((argv[argc] = *words++))
		argc++;
	optind = 0;
	return ATTEMPT(parse_options(options, &syntax, argc, argv)) == RETURNED;
}

/* A time keeps to its range, and a second before it makes it a second longer. */
static void fuzz_times(void)
{
	char *text = input.lines[0], longer[strlen(text) + sizeof("0m1s")];
	struct options one = {}, other = {};

	if (!parse(&one, false, (char *[]){ "--job=1", "--for", text, NULL }))
		return;
	assert(one.listen.hold_ms && one.listen.hold_ms <= CMF_MAX_HOLD_MS);
	snprintf(longer, sizeof(longer), "1s0m%s", cmf_span_trim(span_of(text)).start);
	assert(parse(&other, false, (char *[]){ "--job=1", "--timeout", longer, NULL }));
	/* Fractions of a millisecond may round either way. */
	assert(labs((long)other.timeout_ms - one.listen.hold_ms - 1000) <= !!strchr(text, '.'));
}

/* The options that "cmfilter list" shows for a filter make that filter. */
static void check_description(const struct cmf_listen_args *args)
{
	const char *text = describe_filter(&args->filter, &args->place, args->service_id);
	char copy[strlen(text) + 1], *rest = copy, id[32], *words[2 * CMF_MATCH_SIZE] = { id };
	struct options again = {};

	/* No option names only an interface. */
	if (*text != '-' || strstr(text, " interface="))
		return;
	snprintf(id, sizeof(id), "--sid=%" PRIu64, (uint64_t)args->service_id);
	memcpy(copy, text, sizeof(copy));
	for (char **word = words + 1; rest; word++)
		*word = strsep(&rest, " ");
	assert(parse(&again, false, words));
	assert(!memcmp(&again.listen.filter, &args->filter, sizeof(args->filter)));
	assert(!memcmp(&again.listen.place, &args->place, sizeof(args->place)));
}

static void fuzz_options(void)
{
	struct options options = {};

	if (!parse(&options, span_len(input.file), input.lines))
		return;
	free(options.prefixes.items);
	assert(!(options.given & OPT_RATE) || (options.rate && options.rate_ms));
	for (size_t i = 0; i < MAX_HOST_RANGES; i++)
		assert(options.host_ports.ranges[i].first <= options.host_ports.ranges[i].last);
	check_description(&options.listen);
}

/* Each network of a file reads back as it is shown. */
static void fuzz_prefixes(void)
{
	struct prefixes list = {};

	input.file = (struct span){ (char *)input.data, (char *)input.data + input.size };
	if (ATTEMPT(add_prefixes(&list, "file", true, false)) != RETURNED)
		return;
	assert(list.count);
	for (const struct cmf_prefix *item = list.items; list.count--; item++) {
		struct prefixes again = {};

		assert(ATTEMPT(add_prefixes(&again, describe_prefix(item), false, false)) < 0);
		assert(again.count == 1 && !memcmp(again.items, item, sizeof(*item)));
		free(again.items);
	}
	free(list.items);
}

/* Another rank finds the same job, and a name that is given changes only the job. */
static void fuzz_launch(void)
{
	static const char *const ranks[] = { "OMPI_COMM_WORLD_RANK", "FLUX_TASK_RANK", "PMI_RANK",
					     "PMI_ID", "PMIX_RANK", "SLURM_PROCID" };
	char error[CMF_ERROR_SIZE] = "";
	struct cmf_launch one, other;

	if (cmf_read_launch(&one, NULL, error)) {
		check_error(error);
		return;
	}
	assert(!cmf_read_launch(&other, "7.8", error));
	assert(other.job == 7 && other.step == 8 && other.rank == one.rank);
	for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
		char *value = getenv(ranks[i]);

		if (value && *value)
			memcpy(value, "9", sizeof("9"));
	}
	assert(!cmf_read_launch(&other, NULL, error));
	assert(other.job == one.job && other.step == one.step && other.size == one.size);
}

/* A rule survives its variable, and no other text gives that rule. */
static void fuzz_settings(void)
{
	char text[1 + sizeof(exported)] = "=", *value = text + 1;
	struct job_rule job;
	struct rule rule, again;

	rule_import(&rule, input.lines[0]);
	job_rule_import(&job, input.lines[0]);
	fill(&rule, sizeof(rule));
	assert(!rule_export(&rule));
	snprintf(value, sizeof(text) - 1, "%s", exported);
	assert(!rule_import(&again, text) && !memcmp(&again, &rule, sizeof(rule)));

	memcpy(value + rule.backlog % (strlen(value) + 1), input.file.start,
	       MIN(span_len(input.file), sizeof(rule)));
	if (!rule_import(&again, text))
		assert(!rule_export(&again) && !strcmp(exported, value));
}

/* A command fares the same when a shell is given its words in quotes. */
static void fuzz_commands(void)
{
	char quoted[4 * input.size + 16], *end = stpcpy(quoted, "env --"), *argv[input.count + 3];
	int status;

	argv[0] = "env";
	argv[1] = "--";
	memcpy(argv + 2, input.lines, (input.count + 1) * sizeof(*argv));
	status = ATTEMPT(check_takes_preload(argv, PRELOAD_PATH));
	if (memchr(input.data, '\'', input.size))
		return;
	for (char **line = input.lines; *line; line++)
		end += sprintf(end, " '%s'", *line);
	assert(status ==
	       ATTEMPT(check_takes_preload((char *[]){ "sh", "-c", quoted, NULL }, PRELOAD_PATH)));
}

static ssize_t device_write(int fd __attribute__((unused)), const void *buffer, size_t length)
{
	const size_t skip = offsetof(struct rdma_ucm_cmd_hdr, out);

	assert(length <= input.size && !memcmp(buffer + skip, input.data + skip, length - skip));
	return (ssize_t)length;
}

void *libc_find(enum libc_function function)
{
	return function == LIBC_write ? device_write : NULL;
}

/* A command reaches the device as it came, and an answer keeps to the room that it was given. */
static void fuzz_ucma(void)
{
	struct ends ends = { .route.local.family = AF_INET, .has_path = input.size % 2 };
	struct command command = { .channel = &(struct channel){} };
	struct rdma_ucm_cmd_hdr header;
	void *answer;

	if (ucma_decode(&command, input.data, input.size))
		return;
	assert(command.message.data_len <= sizeof(command.message.data));
	assert(!ucma_forward(&command));

	/* These commands start with the answer's address. */
	fill(&header, sizeof(header));
	answer = malloc(header.out);
	command.wire[1] = (uintptr_t)answer;
	if (command.verb == VERB_QUERY)
		ucma_answer_query(&command, &ends);
	else if (command.verb == VERB_QP_ATTR)
		ucma_answer_qp_attr(&command, &(struct ib_uverbs_qp_attr){});
	else if (command.verb == VERB_DESTROY || command.verb == VERB_MIGRATE)
		ucma_answer_count(&command, NO_HANDLE, 1);
	else if (command.verb == VERB_GET_EVENT && ucma_event_fits(&command))
		ucma_answer_event(&command, &(struct event){}, 0, input.size % 2);
	free(answer);
}

static void print_input(void)
{
	begin_event("event");
	put_bytes("data", input.data, input.size);
	end_object();
}

/* A peer's bytes stay within their quotation marks, and can be read back. */
static void fuzz_escapes(void)
{
	const char *c;

	choose_json(false);
	ATTEMPT(print_input());
	c = printed + strlen("event data=\"");
	for (size_t i = 0; i < input.size; i++, c += *c == '\\' ? 4 : 1) {
		long byte = *c == '\\' ? strtol((char[]){ c[2], c[3], 0 }, NULL, 16) : *c;

		assert(*c != '"' && byte == input.data[i]);
	}
	assert(!strcmp(c, "\"\n"));
	choose_json(true);
	ATTEMPT(print_input());
}

static const struct {
	const char *name;
	void (*fuzz)(void);
} parsers[] = {
	{ "fields", fuzz_fields },	{ "addresses", fuzz_addresses },
	{ "numbers", fuzz_numbers },	{ "times", fuzz_times },
	{ "options", fuzz_options },	{ "prefixes", fuzz_prefixes },
	{ "launch", fuzz_launch },	{ "settings", fuzz_settings },
	{ "commands", fuzz_commands },	{ "ucma", fuzz_ucma },
	{ "headers", fuzz_headers },	{ "arrivals", fuzz_arrivals },
	{ "tags", fuzz_tags },		{ "escapes", fuzz_escapes },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *rest = text, *lines[size + 2];
	struct span file = { (const char *)data, (const char *)data + size }, head;
	const char *name = secure_getenv("CMF_PARSER") ?: "";
	size_t chosen = 0, count = 0;

	while (strcmp(parsers[chosen].name, name) != 0)
		assert(++chosen < ARRAY_SIZE(parsers));
	/* A copy of its own size lets the sanitizer see a read past its end. */
	while (rest)
		lines[count++] = strdup(strsep(&rest, "\n"));
	lines[count] = NULL;
	span_cut(&file, '\0', &head);
	input = (struct input){ data, size, lines, (int)count, file };

	parsers[chosen].fuzz();
	while (count)
		free(lines[--count]);
	free(text);
	return 0;
}
