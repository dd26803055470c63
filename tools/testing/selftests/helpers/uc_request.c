// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * uc_request HOST PORT
 *
 * Ask for an unreliable connection, which librdmacm cannot do on a TCP-space port.
 * Succeeds if the server rejects it.
 */
#include <err.h>
#include <stdlib.h>

#include <cmfilter.h>

int main(int argc, char **argv)
{
	struct cmf_message request = { .qp_type = IBV_QPT_UC, .qp_num = 0x100 };
	struct cmf_resolve_args args = {};
	struct cmf_event event;
	int conn;

	if (argc != 3 || cmf_lookup_host(&args.destination, argv[1]))
		errx(2, "usage: uc_request HOST PORT");
	args.service_id = cmf_port_service(strtoul(argv[2], NULL, 10));

	conn = cmf_resolve(&args, 0);
	if (conn < 0 || cmf_event(conn, &event) || cmf_connect(conn, &request) ||
	    cmf_event(conn, &event))
		errx(1, "cannot send the request");
	if (event.type != CMF_EVENT_REJECTED || event.reason != CMF_REASON_CONSUMER)
		errx(1, "%s, reason %u", cmf_event_name(event.type), event.reason);
	return 0;
}
