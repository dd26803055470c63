// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* cmfilter metrics: the network namespace's totals, for Prometheus. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "describe.h"
#include "error_text.h"
#include "join.h"
#include "message.h"
#include "options.h"
#include "output.h"

#define PAGE_RECORDS	256
#define REFUSED		"cmfilter_requests_refused_total"

static const struct syntax syntax = {
	.help = "Usage: cmfilter metrics [OPTION]...\n"
		"Print the totals of this network namespace in Prometheus's text format. They\n"
		"count since the module was loaded, and include services that have ended.\n\n"
		HELP_COMMON,
	.service_is_optional = true,
};

struct figures {
	struct cmf_totals totals;
	uint64_t services;
	uint64_t waiting;
};

static int read_figures(int module, struct figures *figures)
{
	static struct cmf_service_info page[PAGE_RECORDS];
	struct cmf_cursor cursor = {};
	int ret;

	while ((ret = cmf_list_services(module, &cursor, page, PAGE_RECORDS)) > 0) {
		figures->services += ret;
		for (int i = 0; i < ret; i++)
			figures->waiting += page[i].waiting;
	}
	return ret ?: cmf_query_totals(module, &figures->totals, sizeof(figures->totals));
}

static void print_heading(const char *name, const char *type, const char *help)
{
	printf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_metric(const char *name, const char *type, const char *help, uint64_t value)
{
	print_heading(name, type, help);
	printf("%s %" PRIu64 "\n", name, value);
}

static void print_for_prometheus(const struct figures *figures)
{
	const struct cmf_totals *totals = &figures->totals;

	print_metric("cmfilter_services", "gauge", "Services that are open.", figures->services);
	print_metric("cmfilter_requests_waiting", "gauge", "Requests in queues.", figures->waiting);
	print_metric("cmfilter_requests_arrived_total", "counter", "Requests that have arrived.",
		     totals->arrived);
	print_metric("cmfilter_requests_taken_total", "counter", "Requests handed to a listener.",
		     totals->taken);
	print_heading(REFUSED, "counter", "Requests that went no further.");
	for (unsigned int cause = 0; cause < CMF_CAUSE_MAX; cause++)
		if (is_known_cause(cause))
			printf(REFUSED "{cause=\"%s\"} %" PRIu64 "\n", cmf_cause_name(cause),
			       (uint64_t)totals->refused[cause]);
	flush_output();
}

static void print_json(const struct figures *figures)
{
	begin_document();
	put_number("services", figures->services);
	put_number("waiting", figures->waiting);
	put_number("arrived", figures->totals.arrived);
	put_number("taken", figures->totals.taken);
	show_refusal_counts(figures->totals.refused);
	end_object();
}

int cmd_metrics(int argc, char **argv)
{
	struct figures figures = {};
	struct options options;
	int ret;

	parse_options(&options, &syntax, argc, argv);
	ret = read_figures(must_open_module(), &figures);
	if (ret)
		fail("cannot read the totals: %s", error_text(ret));
	if (is_json())
		print_json(&figures);
	else
		print_for_prometheus(&figures);
	return EXIT_SUCCESS;
}
