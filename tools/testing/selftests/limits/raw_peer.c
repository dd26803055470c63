// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <infiniband/umad.h>
#include <infiniband/umad_cm.h>

#include "../support/selftest.h"
#include "raw_peer.h"

#define PORT_NUM		1
#define CM_CLASS_VERSION	2
#define CM_QP_NUM		1
#define DEFAULT_PKEY		0xffff
#define PERMISSIVE_LID		0xffff
#define HOP_LIMIT		64
#define RESPONSE_TIMEOUT	20
#define RETRIES			15
/* 4.096 us * 2^10 */
#define SHORT_TIMEOUT		10
#define SOURCE_PORT		50000
#define PEER_GUID		0x7e57ca0000000001ULL
#define IPV4_OFFSET		12

/* Twice this many, and their answers, fit rxe's receive queue: none is lost. */
#define BURST			64

/* REQ and SIDR_REQ, from chapter 12 of the InfiniBand specification */
struct wire_request {
	__be32 comm_id;
	__be32 vendor;
	__be64 service;
	__be64 ca_guid;
	__be32 reserved;
	__be32 qkey;
	__be32 qp_num_and_depth;
	uint8_t end_to_end_contexts[7];
	uint8_t timeout_and_transport;
	__be32 psn_and_timeout;
	__be16 pkey;
	uint8_t mtu_and_rnr_retries;
	uint8_t cm_retries;
	__be16 source_lid;
	__be16 destination_lid;
	struct in6_addr source_gid;
	struct in6_addr destination_gid;
	uint8_t flow_and_class[5];
	uint8_t hop_limit;
	uint8_t level_and_ack_timeout[2];
	uint8_t alternate_path[44];
	struct cmf_ip_header header;
	uint8_t data[CMF_REQUEST_SIZE - CMF_IP_HEADER_SIZE];
};

struct wire_datagram_request {
	__be32 request_id;
	__be16 pkey;
	__be16 reserved;
	__be64 service;
	struct cmf_ip_header header;
	uint8_t data[CMF_DATAGRAM_REQUEST_SIZE - CMF_IP_HEADER_SIZE];
};

struct wire_message {
	struct umad_hdr mad;
	union {
		struct wire_request request;
		struct wire_datagram_request datagram;
	};
};

_Static_assert(sizeof(struct wire_message) == sizeof(struct umad_packet), "one whole MAD");

void set_header_address(uint8_t field[16], const char *host)
{
	struct cmf_address address = parse_address(host);
	size_t offset = address.family == AF_INET ? IPV4_OFFSET : 0;

	memset(field, 0, offset);
	memcpy(field + offset, address.bytes, sizeof(address.bytes) - offset);
}

static void use_lid(struct raw_peer *peer, struct ibv_context *context)
{
	struct ibv_port_attr port;
	union ibv_gid gid;

	ck_assert_int_eq(ibv_query_port(context, PORT_NUM, &port), 0);
	ck_assert_int_eq(ibv_query_gid(context, PORT_NUM, 0, &gid), 0);
	peer->lid = port.lid;
	memcpy(&peer->source_gid, &gid, sizeof(gid));
	peer->destination_gid = peer->source_gid;
}

static void use_addresses_as_gids(struct raw_peer *peer, struct ibv_context *context)
{
	wait_until(find_gid(context, &peer->source) >= 0);
	wait_until(find_gid(context, &peer->destination) >= 0);
	peer->gid_index = find_gid(context, &peer->source);
	peer->source_gid = peer->source;
	peer->destination_gid = peer->destination;
}

struct raw_peer raw_peer_open(const char *device, const char *source, const char *destination)
{
	struct raw_peer peer = { .source = gid_of(source), .destination = gid_of(destination) };
	struct ibv_context *context;

	ck_assert_int_eq(cmf_open_device(device_index(device), &context), 0);
	if (on_infiniband())
		use_lid(&peer, context);
	else
		use_addresses_as_gids(&peer, context);
	ibv_close_device(context);

	if (access("/sys/class/infiniband_mad", F_OK))
		run_shell("modprobe ib_umad");
	peer.port = umad_open_port(device, PORT_NUM);
	ck_assert_int_ge(peer.port, 0);
	peer.agent = umad_register(peer.port, UMAD_CLASS_CM, CM_CLASS_VERSION, 0, NULL);
	ck_assert_int_ge(peer.agent, 0);
	return peer;
}

struct raw_peer raw_peer_local(void)
{
	return raw_peer_open(FIRST_DEVICE, guest_address(), guest_address());
}

struct raw_request raw_request(const struct raw_peer *peer, uint64_t service, uint32_t rank)
{
	bool ipv4 = IN6_IS_ADDR_V4MAPPED(&peer->source);
	size_t offset = ipv4 ? IPV4_OFFSET : 0, len = sizeof(peer->source) - offset;
	struct rank_data data = rank_data(rank);
	struct raw_request request = {
		.service = service,
		.transport = service == cmf_udp_service(service) ? RAW_DATAGRAM : RAW_RC,
		.header.ip_version = (ipv4 ? 4 : 6) << 4,
		.header.source_port = htobe16(SOURCE_PORT),
	};

	memcpy(request.header.source + offset, peer->source.s6_addr + offset, len);
	memcpy(request.header.destination + offset, peer->destination.s6_addr + offset, len);
	memcpy(request.data, &data, sizeof(data));
	return request;
}

static void format_request(struct wire_request *wire, const struct raw_peer *peer,
			   const struct raw_request *request, uint32_t number)
{
	unsigned int timeout = request->impatient ? SHORT_TIMEOUT : RESPONSE_TIMEOUT;

	*wire = (struct wire_request) {
		.comm_id = htobe32(number),
		.service = htobe64(request->service),
		.ca_guid = htobe64(PEER_GUID),
		.qp_num_and_depth = htobe32(number << 8),
		.timeout_and_transport = RESPONSE_TIMEOUT << 3 | request->transport << 1,
		.psn_and_timeout = htobe32(timeout << 3),
		.pkey = htobe16(DEFAULT_PKEY),
		.mtu_and_rnr_retries = IBV_MTU_1024 << 4,
		.cm_retries = (request->impatient ? 1 : RETRIES) << 4,
		.source_lid = htobe16(peer->lid ?: PERMISSIVE_LID),
		.destination_lid = htobe16(peer->lid ?: PERMISSIVE_LID),
		.source_gid = peer->source_gid,
		.destination_gid = peer->destination_gid,
		.hop_limit = peer->lid ? 0 : HOP_LIMIT,
		.header = request->header,
	};
	memcpy(wire->data, request->data, sizeof(request->data));
}

static void format_datagram_request(struct wire_datagram_request *wire,
				    const struct raw_request *request, uint32_t number)
{
	*wire = (struct wire_datagram_request) {
		.request_id = htobe32(number),
		.pkey = htobe16(DEFAULT_PKEY),
		.service = htobe64(request->service),
		.header = request->header,
	};
	memcpy(wire->data, request->data, sizeof(request->data));
}

void raw_send(const struct raw_peer *peer, const struct raw_request *request)
{
	struct ib_user_mad *umad = calloc(1, umad_size() + sizeof(struct wire_message));
	bool datagram = request->transport == RAW_DATAGRAM;
	uint32_t number = request->number ?: fake_qp_num();
	struct wire_message *message;

	if (!umad)
		ck_abort_msg("out of memory");
	umad->addr = (struct ib_mad_addr) {
		.qpn = htobe32(CM_QP_NUM),
		.qkey = htobe32(UMAD_QKEY),
		.lid = htobe16(peer->lid),
		.grh_present = !peer->lid,
		.gid_index = peer->gid_index,
		.hop_limit = HOP_LIMIT,
	};
	memcpy(umad->addr.gid, &peer->destination_gid, sizeof(umad->addr.gid));

	message = umad_get_mad(umad);
	message->mad = (struct umad_hdr) {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_CM,
		.class_version = CM_CLASS_VERSION,
		.method = UMAD_METHOD_SEND,
		.tid = htobe64(number),
		.attr_id = htobe16(datagram ? UMAD_CM_ATTR_SIDR_REQ : UMAD_CM_ATTR_REQ),
	};
	if (datagram)
		format_datagram_request(&message->datagram, request, number);
	else
		format_request(&message->request, peer, request, number);

	if (umad_send(peer->port, peer->agent, umad, sizeof(*message), 0, 0))
		ck_abort_msg("cannot send a MAD: %s", strerror(errno));
	free(umad);
}

void raw_flood(const struct raw_peer *peer, const struct raw_request *request, unsigned int count)
{
	uint64_t before = service_info(request->service).arrived;

	for (unsigned int sent = 0; sent < count; sent++) {
		if (sent % BURST == 0)
			wait_until(service_info(request->service).arrived + BURST >= before + sent);
		raw_send(peer, request);
	}
	wait_until(service_info(request->service).arrived >= before + count);
}

void raw_fill(const struct raw_peer *peer, uint64_t service, unsigned int count)
{
	struct raw_request request = raw_request(peer, service, 0);

	raw_flood(peer, &request, count);
}
