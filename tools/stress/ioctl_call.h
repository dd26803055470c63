/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Random arguments for the module's ioctls: plausible at first, then damaged. */
#ifndef STRESS_IOCTL_CALL_H
#define STRESS_IOCTL_CALL_H

#include <stdbool.h>

#include <cmfilter.h>

#define COMMANDS	(_IOC_NR(CMF_IOC_NOTICE) - CMF_IOC_BASE + 1)
#define FUZZ_SERVICES	3

enum kind {
	KIND_BLANK = 1 << 0,
	KIND_LISTENER = 1 << 1,
	KIND_HOLDER = 1 << 2,
	KIND_INCOMING = 1 << 3,
	KIND_OUTGOING = 1 << 4,
	KIND_MONITOR = 1 << 5,
};

union arguments {
	uint32_t size;
	struct cmf_listen_args listen;
	struct cmf_resolve_args resolve;
	struct cmf_request request;
	struct cmf_send_args send;
	struct cmf_end_args end;
	struct cmf_qp_attr_args qp_attr;
	struct cmf_list_args list;
	struct cmf_explain_args explain;
	struct cmf_pause_args pause;
	struct cmf_monitor_args monitor;
	/* Room for a caller that knows a longer structure */
	uint8_t bytes[640];
};

struct command {
	const char *name;
	unsigned long number;
	size_t size;
	size_t least_size;
	/* The kinds of endpoint that it is for, and what it turns a blank one into */
	unsigned int kinds;
	enum kind makes;
	void (*fill)(union arguments *args);
};

extern const struct command commands[COMMANDS];
/* A port, a job and a datagram port */
extern uint64_t fuzz_services[FUZZ_SERVICES];

void ioctl_calls_set_up(void);
/* Returns the result or a negative errno, having checked the memory around the arguments. */
int call_at_random(int fd, const struct command *command);

#endif
