// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <sys/param.h>

#include "message.h"
#include "tag.h"

static bool has_header(const struct cmf_message *request)
{
	const struct cmf_ip_header *header = (const void *)request->data;
	unsigned int ip_version = header->ip_version >> 4;

	return request->data_len >= sizeof(*header) && !header->version &&
	       (ip_version == 4 || ip_version == 6);
}

/* Half a tag could reach the wrong server, so a failure means that nothing is sent. */
int tag_request(struct cmf_message *request, const struct cmf_filter *tag, bool own_header)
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
			warning("--data needs an IP header, and this AF_IB request has none; %s",
				"connect to an IP address");
			return -EINVAL;
		}
		if (own && tagged != own) {
			warning("--data would overwrite byte %zu of the program's own data; %s",
				i, "choose another offset");
			return -EINVAL;
		}
		request->data[start + i] = tagged;
		request->data_len = MAX(request->data_len, start + i + 1);
	}
	return 0;
}
