// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Outgoing connections stay with rdma_cm. Those to a rule's port get its tag. */
#include <infiniband/ib.h>
#include <string.h>
#include <sys/param.h>

#include "preload.h"

#define TAG_SIZE (CMF_MATCH_SIZE - CMF_IP_HEADER_SIZE)

int client_resolve(struct command *command)
{
	const struct message *message = &command->message;
	const struct sockaddr *destination = (const void *)&message->resolve.dst_addr;

	if (command->id->state == ID_LISTENING)
		return -EINVAL;
	if (message->header.cmd == RDMA_USER_CM_CMD_RESOLVE_IP)
		destination = (const void *)&message->resolve_ip.dst_addr;

	/* Such a request has no IP header, so no filter on a port can get it. */
	command->id->target = destination->sa_family == AF_IB ? NULL : address_rule(destination);
	return FORWARD;
}

int client_connect(struct command *command)
{
	struct rdma_ucm_conn_param *param = &command->message.connect.conn_param;
	const struct rule *rule = command->id->target;
	size_t own_length = param->private_data_len;
	const uint8_t *value, *mask;

	if (!rule)
		return FORWARD;
	value = &rule->tag.value[CMF_IP_HEADER_SIZE];
	mask = &rule->tag.mask[CMF_IP_HEADER_SIZE];
	memset(&param->private_data[own_length], 0, sizeof(param->private_data) - own_length);

	for (size_t i = 0; i < TAG_SIZE; i++) {
		uint8_t own = param->private_data[i];
		uint8_t tagged = (own & ~mask[i]) | value[i];

		if (!mask[i])
			continue;
		/* Half a tag could reach the wrong server, so send nothing. */
		if (own && tagged != own) {
			warning("--data would overwrite byte %zu of the program's own data; %s",
				i, "choose another offset");
			return -EINVAL;
		}
		param->private_data[i] = tagged;
		param->private_data_len = MAX(own_length, i + 1);
	}
	return FORWARD;
}
