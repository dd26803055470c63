// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* IP addresses: from and to socket addresses and text. */
#include <arpa/inet.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>

#include "internal.h"

/* Makes ::ffff:192.0.2.1 into 192.0.2.1, which is how it travels. Returns whether it did. */
bool cmf_unmap_address(struct cmf_address *address)
{
	struct in6_addr in6;

	memcpy(&in6, address->bytes, sizeof(in6));
	if (address->family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&in6))
		return false;
	*address = (struct cmf_address){ .family = AF_INET, .port = address->port };
	memcpy(address->bytes, &in6.s6_addr[MAPPED_PREFIX_BITS / 8], address_len(AF_INET));
	return true;
}

/**
 * cmf_address_from_sockaddr() - convert a socket address
 * @address: out: the address and port
 * @from: a struct sockaddr_in or struct sockaddr_in6; an IPv4-mapped one gives IPv4
 *
 * Return: 0 or -EAFNOSUPPORT.
 */
int cmf_address_from_sockaddr(struct cmf_address *address, const struct sockaddr *from)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)from;
	const struct sockaddr_in *in = (const struct sockaddr_in *)from;

	*address = (struct cmf_address){};
	if (from->sa_family == AF_INET) {
		address->port = in->sin_port;
		memcpy(address->bytes, &in->sin_addr, sizeof(in->sin_addr));
	} else if (from->sa_family == AF_INET6) {
		address->port = in6->sin6_port;
		if (IN6_IS_ADDR_LINKLOCAL(&in6->sin6_addr))
			address->scope_id = in6->sin6_scope_id;
		memcpy(address->bytes, &in6->sin6_addr, sizeof(in6->sin6_addr));
	} else {
		return -EAFNOSUPPORT;
	}
	address->family = from->sa_family;
	cmf_unmap_address(address);
	return 0;
}

/**
 * cmf_address_to_sockaddr() - convert to a socket address
 * @address: the address and port
 * @to: out: a struct sockaddr_in or struct sockaddr_in6
 *
 * Return: 0 or -EAFNOSUPPORT.
 */
int cmf_address_to_sockaddr(const struct cmf_address *address, struct sockaddr_storage *to)
{
	struct sockaddr_in6 in6 = {
		.sin6_family = AF_INET6,
		.sin6_port = address->port,
		.sin6_scope_id = address->scope_id,
	};
	struct sockaddr_in in = { .sin_family = AF_INET, .sin_port = address->port };

	memset(to, 0, sizeof(*to));
	if (address->family == AF_INET) {
		memcpy(&in.sin_addr, address->bytes, sizeof(in.sin_addr));
		memcpy(to, &in, sizeof(in));
	} else if (address->family == AF_INET6) {
		memcpy(&in6.sin6_addr, address->bytes, sizeof(in6.sin6_addr));
		memcpy(to, &in6, sizeof(in6));
	} else {
		return -EAFNOSUPPORT;
	}
	return 0;
}

static bool copy_span(char *to, size_t size, struct span from)
{
	if (span_len(from) >= size)
		return false;
	memcpy(to, from.start, span_len(from));
	to[span_len(from)] = '\0';
	return true;
}

/* The C library reads 010.0.0.1 as 8.0.0.1, or not at all. */
static int parse_ipv4(struct cmf_address *address, struct span text)
{
	for (size_t i = 0; i < address_len(AF_INET); i++) {
		bool last = i == address_len(AF_INET) - 1;
		struct span part;
		uint64_t number;

		if (span_cut(&text, '.', &part) == last ||
		    cmf_span_to_number(&number, part, UINT8_MAX))
			return -EINVAL;
		address->bytes[i] = number;
	}
	address->family = AF_INET;
	return 0;
}

static int parse_scope(struct cmf_address *address, struct span text)
{
	char name[IF_NAMESIZE];
	uint64_t index = 0;

	if (copy_span(name, sizeof(name), text))
		index = if_nametoindex(name);
	if (!index && cmf_span_to_number(&index, text, UINT32_MAX))
		return -ENODEV;
	address->scope_id = index;
	return 0;
}

static int parse_ipv6(struct cmf_address *address, struct span text)
{
	char digits[INET6_ADDRSTRLEN];
	struct in6_addr in6;
	struct span host;
	bool has_scope = span_cut(&text, '%', &host);

	if (!copy_span(digits, sizeof(digits), host) || inet_pton(AF_INET6, digits, &in6) != 1)
		return -EINVAL;
	address->family = AF_INET6;
	memcpy(address->bytes, &in6, sizeof(in6));
	return has_scope && IN6_IS_ADDR_LINKLOCAL(&in6) ? parse_scope(address, text) : 0;
}

static int parse_ip(struct cmf_address *address, struct span text)
{
	*address = (struct cmf_address){};
	text = cmf_span_trim(text);
	if (span_len(text) >= 2 && text.start[0] == '[' && text.end[-1] == ']')
		text = (struct span){ text.start + 1, text.end - 1 };
	if (memchr(text.start, ':', span_len(text)))
		return parse_ipv6(address, text);
	return parse_ipv4(address, text);
}

/**
 * cmf_parse_address() - parse an IP address or network
 * @address: out: the address, with port 0
 * @prefix_bits: out: the number after a slash, or else the address's length in bits;
 *               NULL to allow no slash
 * @text: such as ``192.0.2.0/24`` or ``[2001:db8::1]``; a link-local address may end
 *        in a percent sign and its interface
 *
 * An IPv4-mapped address gives IPv4: ``::ffff:192.0.2.0/120`` is ``192.0.2.0/24``.
 *
 * Return: 0, -EINVAL for bad syntax, -ERANGE if the prefix does not fit the
 * address, or -ENODEV if the scope names no interface.
 */
int cmf_parse_address(struct cmf_address *address, unsigned int *prefix_bits, const char *text)
{
	struct span rest = span_of(text), host;
	bool has_prefix = span_cut(&rest, '/', &host);
	int ret = parse_ip(address, host);
	uint64_t bits;

	if (ret)
		return ret;
	if (has_prefix && !prefix_bits)
		return -EINVAL;
	bits = address_len(address->family) * 8;
	if (has_prefix)
		ret = cmf_span_to_number(&bits, rest, bits);
	/* After a mapped address, /24 could mean either family's. */
	if (!ret && cmf_unmap_address(address) &&
	    __builtin_sub_overflow(bits, MAPPED_PREFIX_BITS, &bits))
		return -ERANGE;
	if (prefix_bits)
		*prefix_bits = bits;
	return ret;
}

static bool is_loopback(const struct cmf_address *address)
{
	if (address->family == AF_INET)
		return address->bytes[0] == IN_LOOPBACKNET;
	return !memcmp(address->bytes, &in6addr_loopback, sizeof(in6addr_loopback));
}

/* Copies either the loopback addresses or the others, and returns their number. */
static int select_addresses(struct cmf_address *addresses, unsigned int count,
			    const struct addrinfo *results, bool loopback)
{
	unsigned int found = 0;

	for (; results && found < count; results = results->ai_next) {
		struct cmf_address address;
		unsigned int i = 0;

		if (cmf_address_from_sockaddr(&address, results->ai_addr) ||
		    is_loopback(&address) != loopback)
			continue;
		while (i < found && memcmp(&addresses[i], &address, sizeof(address)) != 0)
			i++;
		if (i == found)
			addresses[found++] = address;
	}
	return (int)found;
}

static int lookup_name(struct cmf_address *addresses, unsigned int count, const char *host)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *results;
	char name[NI_MAXHOST];
	int ret;

	if (!copy_span(name, sizeof(name), cmf_span_trim(span_of(host))))
		return -ENOENT;
	/* A mistyped address is no name; the resolver would read 10.1 as 10.0.0.1. */
	if (strpbrk(name, ":/[") || !name[strspn(name, "0123456789. ")])
		return -EINVAL;
	ret = getaddrinfo(name, NULL, &hints, &results);
	if (ret == EAI_AGAIN)
		return -EAGAIN;
	if (ret)
		return ret == EAI_MEMORY ? -ENOMEM : -ENOENT;

	ret = select_addresses(addresses, count, results, false) ?:
	      select_addresses(addresses, count, results, true);
	freeaddrinfo(results);
	return ret ?: -ENOENT;
}

/**
 * cmf_lookup_addresses() - find a host's addresses
 * @addresses: out: the addresses with port 0, each once, in the order in which to try them
 * @count: how many fit there, at least 1
 * @host: a name, or an address as cmf_parse_address() takes it
 *
 * Loopback addresses are given only if a name has no others. This may wait for a
 * name server.
 *
 * Return: how many were written, -ENOENT for an unknown name, -EAGAIN if the name
 * server failed, or an error of cmf_parse_address().
 */
int cmf_lookup_addresses(struct cmf_address *addresses, unsigned int count, const char *host)
{
	int ret = count ? cmf_parse_address(addresses, NULL, host) : -ERANGE;

	return ret == -EINVAL ? lookup_name(addresses, count, host) : ret ?: 1;
}

/**
 * cmf_lookup_host() - find a host's first address
 * @address: out: the address, with port 0
 * @host: a name, or an address as cmf_parse_address() takes it
 *
 * Return: 0, or an error of cmf_lookup_addresses().
 */
int cmf_lookup_host(struct cmf_address *address, const char *host)
{
	int ret = cmf_lookup_addresses(address, 1, host);

	return ret < 0 ? ret : 0;
}

/**
 * cmf_format_address() - write an address as text
 * @address: the address; its port and scope are written unless they are 0
 * @text: out: such as ``192.0.2.1:7471`` or ``[2001:db8::1]:7471``; empty for no address
 *
 * Return: @text.
 */
const char *cmf_format_address(const struct cmf_address *address, char text[CMF_ADDRESS_SIZE])
{
	char host[INET6_ADDRSTRLEN], scope[sizeof("%4294967295")] = "";
	unsigned int port = ntohs(address->port);

	if (address->scope_id)
		snprintf(scope, sizeof(scope), "%%%u", address->scope_id);
	if (!address->family || !inet_ntop(address->family, address->bytes, host, sizeof(host)))
		text[0] = '\0';
	else if (!port)
		snprintf(text, CMF_ADDRESS_SIZE, "%s%s", host, scope);
	else if (address->family == AF_INET)
		snprintf(text, CMF_ADDRESS_SIZE, "%s:%u", host, port);
	else
		snprintf(text, CMF_ADDRESS_SIZE, "[%s%s]:%u", host, scope, port);
	return text;
}
