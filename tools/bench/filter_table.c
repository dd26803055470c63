// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Sets up --listeners filters, then asks --matches times which of them a request
 * would reach, and reports the cost of each. The mode gives their shape:
 *
 *   plain     all with one mask (the default)
 *   crossing  four masks, none of which contains another, and a tag byte
 *   masks     each with a mask of its own; all are tried before the answer
 */
#include <fcntl.h>
#include <string.h>

#include "filter.h"
#include "meter.h"

#define CROSSING_MASKS 4

static int *descriptors;
static uint32_t *members;

/* The tag is byte 0. Each mask has its name in a different place. */
static struct cmf_listen_args crossing_filter(unsigned int listener)
{
	struct cmf_listen_args args = { .service_id = port_service() };
	struct name name = name_of(listener / CROSSING_MASKS);
	uint8_t tag = listener % CROSSING_MASKS;

	must_cmf(cmf_filter_add(&args.filter, args.service_id, 0, &tag, NULL, sizeof(tag)));
	must_cmf(cmf_filter_add(&args.filter, args.service_id, 1 + tag * sizeof(name), &name, NULL,
				sizeof(name)));
	return args;
}

/* Each mask is one bit wider than the last, so listener 0's is tried last. */
static struct cmf_listen_args nested_filter(unsigned int listener)
{
	struct cmf_listen_args args = filter_for(port_service(), listener);
	uint8_t *mask = args.filter.mask + cmf_data_offset(args.service_id) + sizeof(struct name);

	for (unsigned int bit = 0; bit < listener; bit++)
		mask[bit / 8] |= 1 << bit % 8;
	return args;
}

static struct cmf_listen_args plain_filter(unsigned int listener)
{
	return filter_for(port_service(), listener);
}

static struct cmf_listen_args (*filter_of)(unsigned int listener) = plain_filter;

static void add_listener(unsigned int listener)
{
	struct cmf_listen_args args = filter_of(listener);

	descriptors[listener] = must_cmf(cmf_listen(&args, O_NONBLOCK));
	members[listener] = args.member;
}

static void meter_matches(void)
{
	struct cmf_explain_args *requests = allocate(options.matches, sizeof(*requests));
	unsigned int *wanted = allocate(options.matches, sizeof(*wanted));

	for (unsigned int i = 0; i < options.matches; i++) {
		wanted[i] = mode_is("masks") ? 0 : listener_for(i);
		requests[i].service_id = port_service();
		memcpy(requests[i].data, filter_of(wanted[i]).filter.value, CMF_MATCH_SIZE);
	}

	meter_start("explain_cost");
	for (unsigned int i = 0; i < options.matches; i++)
		must_cmf(cmf_explain(descriptors[0], &requests[i]));
	meter_stop(options.matches);

	for (unsigned int i = 0; i < options.matches; i++)
		if (requests[i].member.member != members[wanted[i]])
			errx(EXIT_FAILURE, "a request for listener %u matched another", wanted[i]);
	free(wanted);
	free(requests);
}

/* Returns the listeners' descriptors. */
const int *set_up_filters(void)
{
	if (mode_is("crossing"))
		filter_of = crossing_filter;
	if (mode_is("masks"))
		filter_of = nested_filter;
	if (mode_is("masks") && options.listeners > CMF_MAX_MASKS)
		errx(EXIT_FAILURE, "a service has at most %d masks", CMF_MAX_MASKS);

	descriptors = allocate(options.listeners, sizeof(*descriptors));
	members = allocate(options.listeners, sizeof(*members));
	add_listener(0);
	meter_listeners(add_listener);
	if (options.matches)
		meter_matches();
	return descriptors;
}
