// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Loses CM messages within one guest. What rxe sends to itself passes no queue, so on RoCE
 * clients and servers get a device each, at the ends of a veth pair.
 */
#include <glob.h>

#include "soak.h"

#define CLIENTS	"198.19.0.1"
#define SERVERS	"198.19.0.2"
/* The end's number follows. */
#define MAC	"2:0:0:0:0:"

static long lost_before;

/* ARP is left out, since rdma_cm takes its loss for an absent host. */
static void add_end(unsigned int end, const char *address, const char *peer)
{
	struct rxe_device device;
	char path[64];

	snprintf(device.name, sizeof(device.name), "lossy%u", end);
	snprintf(device.netdev, sizeof(device.netdev), "lossy%u", end);
	snprintf(path, sizeof(path), "/proc/sys/net/ipv4/conf/lossy%u/accept_local", end);
	write_text(path, "1");
	run_shell("printf 'link set %1$s up\\naddress add %2$s/24 dev %1$s\\n"
		  "neighbour add %3$s dev %1$s lladdr " MAC "%4$u' | ip -b -",
		  device.netdev, address, peer, !end);
	replug_device(&device);
	wait_for_gid(&device, address, true);
	ledger->steady_device = device.index;
}

static long count_messages(const char *counters)
{
	char pattern[128];
	glob_t files;
	long sum = 0;

	snprintf(pattern, sizeof(pattern), "/sys/class/infiniband/%s/ports/1/%s/*",
		 on_infiniband() ? first_device_name() : "lossy?", counters);
	ck_assert_int_eq(glob(pattern, 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++)
		sum += read_number(files.gl_pathv[i]);
	globfree(&files);
	return sum;
}

/* ib_cm counts a message as sent only when it stops repeating it, so this may fall. */
static long unreceived(void)
{
	long sent = count_messages("cm_tx_msgs");

	return sent - count_messages("cm_rx_msgs");
}

void add_lossy_link(void)
{
	if (on_infiniband()) {
		lost_before = unreceived();
		ledger->steady_address = parse_address(guest_address());
		ledger->steady_device = device_index(first_device_name());
		return;
	}
	run_shell("ip link add lossy0 address " MAC "0 type veth peer lossy1 address " MAC "1");
	add_end(0, CLIENTS, SERVERS);
	add_end(1, SERVERS, CLIENTS);
	ledger->steady_source = parse_address(CLIENTS);
	ledger->steady_address = parse_address(SERVERS);
}

void remove_lossy_link(void)
{
	if (on_infiniband())
		set_control("lose_one_in", 0);
	else if (!access("/sys/class/net/lossy0", F_OK))
		run_shell("rdma link del lossy0; rdma link del lossy1; ip link del lossy0");
}

void lose_one_in(unsigned int count)
{
	if (on_infiniband())
		set_control("lose_one_in", count);
	else
		run_shell("printf 'qdisc add dev %%s root netem loss %f\\n' %s | tc -b -",
			  100.0 / count, "lossy0 lossy1");
}

long messages_lost(void)
{
	return unreceived() - lost_before;
}
