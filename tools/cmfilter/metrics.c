// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter metrics: the network namespace's totals, services and filters, for Prometheus. */
#include "command.h"
#include "output.h"

#define REFUSED		"cmfilter_requests_refused_total"
#define SERVICE_REFUSED	"cmfilter_service_requests_refused_total"
#define ANSWER		"cmfilter_filter_answer_seconds"
#define NS_PER_SECOND	1e9

static const struct syntax syntax = {
	.help = "Usage: cmfilter metrics [OPTION]...\n"
		"Print metrics in Prometheus's text format: the totals of this network namespace\n"
		"since the module was loaded, each open service, and each filter that you may see.\n\n"
		HELP_COMMON,
	.service_is_optional = true,
};

struct service {
	char *labels;
	struct cmf_service_info info;
};

enum filter_value { LISTENERS, WAITING, TAKEN, CONNECTIONS, CLIENTS, FILTER_VALUES };

/* A member at first, and then the sum of all that have its queue */
struct filter {
	char *labels;
	uint64_t queue;
	bool has_clients;
	uint64_t values[FILTER_VALUES];
	uint64_t answer_ns;
	uint64_t answers[CMF_ANSWER_BUCKETS];
};

/* The format wants each metric's samples together, so all is read before any is printed. */
struct snapshot {
	struct service *services;
	size_t nr_services;
	struct filter *filters;
	size_t nr_filters;
	uint64_t waiting;
	struct cmf_totals totals;
};

/* Returns @labels with one more. The value is written as in other output, and then quoted. */
static char *add_label(const char *labels, const char *name, const char *value)
{
	size_t room = strlen(labels) + strlen(name) + strlen(value) * strlen("\\\\xff") + 8;
	char *text = must_allocate(room);
	char *end = text + sprintf(text, "%s%s%s=\"", labels, *labels ? "," : "", name);

	for (; *value; value++) {
		if (*value < ' ' || *value > '~' || *value == '\\' || *value == '"')
			end += sprintf(end, "\\\\x%02x", (unsigned char)*value);
		else
			*end++ = *value;
	}
	*end++ = '"';
	return must_resize(text, end - text + 1, 1);
}

static int compare_queues(const void *left, const void *right)
{
	const struct filter *one = left, *other = right;

	return (one->queue > other->queue) - (one->queue < other->queue);
}

/* Leaves one for each queue, and returns their number. */
static size_t merge_members(struct filter *filters, size_t count)
{
	struct filter *sum = filters;

	qsort(filters, count, sizeof(*filters), compare_queues);
	for (struct filter *member = filters + 1; member < filters + count; member++) {
		if (member->queue != sum->queue) {
			*++sum = *member;
			continue;
		}
		sum->has_clients |= member->has_clients;
		sum->values[LISTENERS] += member->values[LISTENERS];
		sum->values[CONNECTIONS] += member->values[CONNECTIONS];
		sum->values[CLIENTS] += member->values[CLIENTS];
		free(member->labels);
	}
	return sum - filters + 1;
}

static void read_filters(struct snapshot *now, int module, const struct service *service)
{
	struct members all = { module, .service_id = service->info.service_id };
	const struct cmf_member_info *member;
	size_t first = now->nr_filters;

	while ((member = next_member(&all))) {
		struct filter filter = {
			add_label(service->labels, "filter",
				  describe_filter(&member->filter, &member->place, all.service_id)),
			.queue = member->queue,
			.has_clients = member->flags & CMF_MEMBER_CLIENTS,
			.values = { !(member->flags & CMF_MEMBER_HOLDER), member->waiting,
				    member->taken, member->connections, member->clients },
			.answer_ns = member->answer_ns,
		};

		memcpy(filter.answers, member->answers, sizeof(filter.answers));
		now->filters = must_extend(now->filters, now->nr_filters, sizeof(filter));
		now->filters[now->nr_filters++] = filter;
	}
	check_listing(all.count, all.service_id);
	if (now->nr_filters > first)
		now->nr_filters = first + merge_members(&now->filters[first],
							now->nr_filters - first);
}

static void read_snapshot(struct snapshot *now, const struct options *options)
{
	struct services all = { must_open_module(), .options = options };
	int ret;

	while (next_service(&all, "list")) {
		char *name = add_label("", "service", describe_service(all.current.service_id));
		struct service service = {
			add_label(name, "owner", user_name(all.current.owner)), all.current
		};

		free(name);
		now->services = must_extend(now->services, now->nr_services, sizeof(service));
		now->services[now->nr_services++] = service;
		now->waiting += service.info.waiting;
		if (!all.is_hidden && !is_json())
			read_filters(now, all.fd, &service);
	}
	ret = cmf_query_totals(all.fd, &now->totals, sizeof(now->totals));
	if (ret)
		fail("cannot read the totals: %s", error_text(ret));
}

static void print_heading(const char *name, const char *help)
{
	const char *type = !strcmp(name, ANSWER) ? "histogram" :
			   strstr(name, "_total") ? "counter" : "gauge";

	printf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_sample(const char *name, const char *labels, uint64_t value)
{
	printf(*labels ? "%s{%s} %" PRIu64 "\n" : "%s%s %" PRIu64 "\n", name, labels, value);
}

static void print_total(const char *name, const char *help, uint64_t value)
{
	print_heading(name, help);
	print_sample(name, "", value);
}

static void print_causes(const char *name, const char *labels, const __u64 refused[CMF_CAUSE_MAX])
{
	for (unsigned int cause = 0; cause < CMF_CAUSE_MAX; cause++)
		if (is_known_cause(cause))
			printf("%s{%s%scause=\"%s\"} %" PRIu64 "\n", name, labels,
			       *labels ? "," : "", cmf_cause_name(cause), (uint64_t)refused[cause]);
}

static void print_totals(const struct snapshot *now)
{
	print_total("cmfilter_services", "Services that are open.", now->nr_services);
	print_total("cmfilter_requests_waiting", "Requests in queues.", now->waiting);
	print_total("cmfilter_requests_arrived_total", "Requests that have arrived.",
		    now->totals.arrived);
	print_total("cmfilter_requests_taken_total", "Requests handed to a listener.",
		    now->totals.taken);
	print_heading(REFUSED, "Requests that went no further.");
	print_causes(REFUSED, "", now->totals.refused);
}

static void print_services(const struct service *first, const struct service *end)
{
	const char *arrived = "cmfilter_service_requests_arrived_total";
	const char *guarded = "cmfilter_service_guarded";
	const struct service *service;

	print_heading(guarded, "1 if the service has a guard's rules.");
	for (service = first; service < end; service++)
		print_sample(guarded, service->labels,
			     !!(service->info.flags & CMF_SERVICE_GUARDED));
	print_heading(arrived, "Requests that have arrived for the service.");
	for (service = first; service < end; service++)
		print_sample(arrived, service->labels, service->info.arrived);
	print_heading(SERVICE_REFUSED, "Requests for the service that went no further.");
	for (service = first; service < end; service++)
		print_causes(SERVICE_REFUSED, service->labels, service->info.refused);
}

static void print_histogram(const struct filter *filter)
{
	double bound = CMF_FIRST_BUCKET_NS / NS_PER_SECOND;
	uint64_t count = 0;

	for (unsigned int i = 0; i < CMF_ANSWER_BUCKETS; i++) {
		char limit[16] = "+Inf";

		if (i < CMF_ANSWER_BUCKETS - 1)
			snprintf(limit, sizeof(limit), "%g", bound);
		count += filter->answers[i];
		printf(ANSWER "_bucket{%s,le=\"%s\"} %" PRIu64 "\n", filter->labels, limit, count);
		bound *= 10;
	}
	printf(ANSWER "_sum{%s} %.9f\n", filter->labels, (double)filter->answer_ns / NS_PER_SECOND);
	print_sample(ANSWER "_count", filter->labels, count);
}

static void print_filters(const struct filter *first, const struct filter *end)
{
	static const char *const metrics[FILTER_VALUES][2] = {
		[LISTENERS] = { "cmfilter_filter_listeners", "Listeners that have the filter." },
		[WAITING] = { "cmfilter_filter_requests_waiting", "Requests in its queue." },
		[TAKEN] = { "cmfilter_filter_requests_taken_total", "Requests taken from it." },
		[CONNECTIONS] = { "cmfilter_filter_connections", "Connections of its listeners." },
		[CLIENTS] = { "cmfilter_filter_clients", "Clients that are bound to its sharers." },
	};
	const struct filter *filter;

	for (int value = 0; value < FILTER_VALUES; value++) {
		print_heading(metrics[value][0], metrics[value][1]);
		for (filter = first; filter < end; filter++)
			if (value != CLIENTS || filter->has_clients)
				print_sample(metrics[value][0], filter->labels,
					     filter->values[value]);
	}
	print_heading(ANSWER, "Time from a request's arrival until it is accepted or rejected.");
	for (filter = first; filter < end; filter++)
		print_histogram(filter);
}

int cmd_metrics(int argc, char **argv)
{
	static struct snapshot now;
	struct options options;

	parse_options(&options, &syntax, argc, argv);
	read_snapshot(&now, &options);

	if (is_json()) {
		begin_document();
		put_number("services", now.nr_services);
		put_number("waiting", now.waiting);
		put_number("arrived", now.totals.arrived);
		put_number("taken", now.totals.taken);
		show_refusal_counts(now.totals.refused);
		end_object();
		return EXIT_SUCCESS;
	}
	print_totals(&now);
	if (now.nr_services)
		print_services(now.services, now.services + now.nr_services);
	if (now.nr_filters)
		print_filters(now.filters, now.filters + now.nr_filters);
	flush_output();
	return EXIT_SUCCESS;
}
