// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The promises of the parsers that read the header of a request. */
#include "../../preload/id.h"
#include "fakes.h"

#define TAG_SIZE (CMF_MATCH_SIZE - CMF_IP_HEADER_SIZE)

bool has_stderr(void)
{
	return true;
}

/* A job's request matches the filter of a listener on the address that is read from it. */
void fuzz_headers(void)
{
	struct cmf_job_header header;
	struct cmf_address address;
	struct cmf_filter filter;
	struct cmf_route route;

	fill(&header, sizeof(header));
	job_header_read(&header, &route);
	filter = job_listener_filter(&route.local, true);
	for (size_t i = 0; i < sizeof(header); i++)
		assert((((uint8_t *)&header)[i] & filter.mask[i]) == filter.value[i]);
	assert(is_job_listener(&filter, &address) == !!route.local.port);
	assert(!memcmp(&address, &route.local, sizeof(address)));
}

static void check_claim(const struct cmf_address *claimed, const struct cmf_address *actual)
{
	if (actual->family)
		assert(!memcmp(claimed->bytes, actual->bytes, sizeof(actual->bytes)));
	else
		assert(!binds_everywhere(claimed) && !is_multicast(claimed));
}

/* A program sees only its own port, addresses that can be true, and the data after the header. */
void fuzz_arrivals(void)
{
	struct cmf_request request = { .message.data_len = CMF_REQUEST_SIZE };
	struct id listener = { .binding.address = { .family = AF_INET6, .port = htons(1) } };
	struct {
		struct cmf_job_header header;
		uint8_t data[CMF_REQUEST_SIZE - sizeof(struct cmf_job_header)];
		struct cmf_job_header actual;
	} sent;
	struct cmf_route actual = {};

	fill(&sent, sizeof(sent));
	memcpy(request.message.data, &sent, CMF_REQUEST_SIZE);
	listener.one_family = input.size % 2;
	/* On RoCE the packet has addresses of its own. */
	if (input.size > CMF_REQUEST_SIZE)
		job_header_read(&sent.actual, &actual);
	request.route = actual;
	if (header_unwrap(&request, &listener))
		return;

	assert(request.route.local.port == listener.binding.address.port);
	assert(request.route.local.family == AF_INET6 || !listener.one_family);
	assert(request.route.local.family == request.route.peer.family);
	check_claim(&request.route.local, &actual.local);
	check_claim(&request.route.peer, &actual.peer);
	assert(request.message.data_len == sizeof(sent.data));
	assert(!memcmp(request.message.data, sent.data, sizeof(sent.data)));
}

/* Returns where the program's own data now starts. */
static size_t check_take(struct cmf_message *request)
{
	struct cmf_message before = *request;
	struct id id = { .target_port = 1 };

	if (!header_take(&id, request)) {
		assert(!memcmp(request, &before, sizeof(before)));
		return CMF_IP_HEADER_SIZE;
	}
	assert(request->data_len + CMF_IP_HEADER_SIZE == before.data_len);
	assert(!memcmp(request->data, before.data + CMF_IP_HEADER_SIZE, request->data_len));
	assert(!binds_everywhere(&id.binding.peer) && !is_link_local(&id.binding.peer));
	return 0;
}

/* A request is sent with its whole tag, and with every byte that the program has set. */
void fuzz_tags(void)
{
	struct {
		uint8_t native;
		uint8_t data_len;
		uint8_t data[CMF_DATA_MAX];
		uint8_t value[TAG_SIZE];
		uint8_t mask[TAG_SIZE];
	} given;
	struct cmf_message request = {};
	struct cmf_filter tag = {};
	size_t start, sent_start;
	int ret = 0;

	fill(&given, sizeof(given));
	start = given.native ? CMF_IP_HEADER_SIZE : 0;
	request.data_len = MIN(given.data_len, CMF_DATA_MAX);
	memcpy(request.data, given.data, request.data_len);
	memset(given.data + request.data_len, 0, CMF_DATA_MAX - request.data_len);
	for (size_t i = 0; i < TAG_SIZE; i++) {
		tag.mask[CMF_IP_HEADER_SIZE + i] = given.mask[i];
		tag.value[CMF_IP_HEADER_SIZE + i] = given.value[i] & given.mask[i];
	}
	ATTEMPT(ret = header_tag(&request, &tag, given.native));
	assert(!ret == !*printed);
	if (ret)
		return;

	assert(!memcmp(request.data, given.data, start));
	sent_start = given.native ? check_take(&request) : 0;
	for (size_t i = 0; i < TAG_SIZE; i++) {
		uint8_t own = given.data[start + i];
		uint8_t sent = sent_start + i < request.data_len ? request.data[sent_start + i] : 0;

		assert(!((sent ^ given.value[i]) & given.mask[i]));
		assert(own ? sent == own : !(sent & ~given.mask[i]));
	}
}
