// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The header at the start of a request's private data, and the tag that follows it. */
#include "id.h"

static bool has_header(const struct cmf_message *request)
{
	const struct cmf_ip_header *header = (const void *)request->data;
	unsigned int ip_version = header->ip_version >> 4;

	return request->data_len >= sizeof(*header) && !header->version &&
	       (ip_version == 4 || ip_version == 6);
}

/*
 * Writes --data. Half a tag could reach the wrong server, so a failure means that nothing is
 * sent. With @own_header, the data starts with the IP header, which rdma_cm otherwise adds.
 */
int header_tag(struct cmf_message *request, const struct cmf_filter *tag, bool own_header)
{
	size_t start = own_header ? CMF_IP_HEADER_SIZE : 0;
	const uint8_t *value = &tag->value[CMF_IP_HEADER_SIZE];
	const uint8_t *mask = &tag->mask[CMF_IP_HEADER_SIZE];

	for (size_t i = 0; i < CMF_MATCH_SIZE - CMF_IP_HEADER_SIZE; i++) {
		uint8_t own = request->data[start + i];
		uint8_t tagged = (own & ~mask[i]) | value[i];

		if (!mask[i])
			continue;
		if (own_header && !has_header(request)) {
			tell_user("--data needs an IP header, and this AF_IB request has none; %s",
				  "connect to an IP address");
			return -EINVAL;
		}
		if (own && tagged != own) {
			tell_user("--data would overwrite byte %zu of the program's own data; %s",
				  i, "choose another offset");
			return -EINVAL;
		}
		request->data[start + i] = tagged;
		request->data_len = MAX(request->data_len, start + i + 1);
	}
	return 0;
}

/* Takes the addresses of an AF_IB id out of its request, if that has them. */
bool header_take(struct id *id, struct cmf_message *request)
{
	const struct cmf_ip_header *header = (const void *)request->data;
	sa_family_t family = header->ip_version >> 4 == 4 ? AF_INET : AF_INET6;
	size_t length = address_len(family), skip = sizeof(header->source) - length;
	struct binding *binding = &id->binding;

	if (!has_header(request))
		return false;
	binding->address = (struct cmf_address){ .family = family, .port = header->source_port };
	binding->peer = (struct cmf_address){ .family = family, .port = htons(id->target_port) };
	memcpy(binding->address.bytes, header->source + skip, length);
	memcpy(binding->peer.bytes, header->destination + skip, length);
	if (is_link_local(&binding->peer) || !module_can_connect(binding))
		return false;

	request->data_len -= sizeof(*header);
	memmove(request->data, request->data + sizeof(*header), request->data_len);
	return true;
}

/* On RoCE the module knows the request's real addresses, and on InfiniBand it has none. */
static bool is_plausible(const struct cmf_address *claimed, const struct cmf_address *actual)
{
	if (actual->family)
		return actual->family == claimed->family &&
		       !memcmp(actual->bytes, claimed->bytes, sizeof(actual->bytes));
	return !binds_everywhere(claimed) && !is_multicast(claimed);
}

/* Makes a job's request look like one to a port. Returns 0, or the reason to reject it with. */
unsigned int header_unwrap(struct cmf_request *request, const struct id *listener)
{
	const struct cmf_address *bound = &listener->binding.address;
	struct cmf_message *message = &request->message;
	struct cmf_route *route = &request->route;
	struct cmf_route actual = *route;
	struct cmf_job_header header;

	memcpy(&header, message->data, sizeof(header));
	message->data_len -= sizeof(header);
	memmove(message->data, message->data + sizeof(header), message->data_len);
	job_header_read(&header, route);
	route->local.scope_id = bound->scope_id;

	if (route->local.port != bound->port ||
	    (listener->one_family && route->local.family != bound->family))
		return CMF_REASON_NO_LISTENER;
	if (route->peer.family != route->local.family ||
	    !is_plausible(&route->local, &actual.local) ||
	    !is_plausible(&route->peer, &actual.peer))
		return CMF_REASON_CONSUMER;
	return 0;
}
