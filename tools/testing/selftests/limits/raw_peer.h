/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A peer that writes its requests byte by byte, and never hears an answer. It sends
 * them as management datagrams from one of the guest's devices to the same device.
 */
#ifndef SELFTESTS_RAW_PEER_H
#define SELFTESTS_RAW_PEER_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include <cmfilter.h>

enum raw_transport {
	RAW_RC,
	RAW_UC,
	RAW_RESERVED_TRANSPORT,
	RAW_DATAGRAM,
};

struct raw_peer {
	int port;
	int agent;
	unsigned int gid_index;
	/* 0 on RoCE */
	uint16_t lid;
	struct in6_addr source_gid;
	struct in6_addr destination_gid;
	/* IP addresses, in the form of GIDs */
	struct in6_addr source;
	struct in6_addr destination;
};

struct raw_request {
	uint64_t service;
	enum raw_transport transport;
	/* Has the server give up on its reply after milliseconds, not a minute. */
	bool impatient;
	/* Sends with the same number are copies of one request. With 0, each is new. */
	uint32_t number;
	struct cmf_ip_header header;
	uint8_t data[CMF_REQUEST_SIZE - CMF_IP_HEADER_SIZE];
};

/* On RoCE, both addresses must be among the device's GIDs. */
struct raw_peer raw_peer_open(const char *device, const char *source, const char *destination);
/* The same from and to guest_address() */
struct raw_peer raw_peer_local(void);

/* A correct request to a port, to adjust and send. */
struct raw_request raw_request(const struct raw_peer *peer, uint64_t service, uint32_t rank);
void raw_send(const struct raw_peer *peer, const struct raw_request *request);
/* Returns once @count have arrived. They go as fast as the module takes them in. */
void raw_flood(const struct raw_peer *peer, const struct raw_request *request, unsigned int count);
/* The same for correct requests with rank 0 */
void raw_fill(const struct raw_peer *peer, uint64_t service, unsigned int count);

/* Writes an address as struct cmf_ip_header holds it. */
void set_header_address(uint8_t field[16], const char *host);

#endif
