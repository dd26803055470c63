// SPDX-License-Identifier: GPL-2.0
/* Module parameters. They may change at any time. */
#include <linux/jiffies.h>
#include <linux/minmax.h>
#include <linux/moduleparam.h>

#include "params.h"

#define CMF_MAX_DEADLINE_SECONDS (24 * 60 * 60)

static int set_deadline(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, 1, CMF_MAX_DEADLINE_SECONDS);
}

static const struct kernel_param_ops deadline_ops = {
	.set = set_deadline,
	.get = param_get_uint,
};

static unsigned int deadline = 15 * 60;
module_param_cb(deadline, &deadline_ops, &deadline, 0644);
MODULE_PARM_DESC(deadline, "Seconds that a handshake may take, 1 to 86400 (default 900)");

static unsigned int max_waiting = 262144;
module_param(max_waiting, uint, 0644);
MODULE_PARM_DESC(max_waiting, "Requests that may wait for an answer (default 262144)");

/* Each holds one of its device's address handles, which are few on some. */
static unsigned int max_lingering = 32768;
module_param(max_lingering, uint, 0644);
MODULE_PARM_DESC(max_lingering, "Closed connections that may be disconnecting (default 32768)");

/* The deadline, as a duration in jiffies. */
unsigned long cmf_deadline(void)
{
	return (unsigned long)READ_ONCE(deadline) * HZ;
}

/* A shorter time limit: none may outlast the deadline. */
unsigned long cmf_deadline_within(unsigned int seconds)
{
	return min(cmf_deadline(), (unsigned long)seconds * HZ);
}

unsigned int cmf_max_waiting(void)
{
	return READ_ONCE(max_waiting);
}

unsigned int cmf_max_lingering(void)
{
	return READ_ONCE(max_lingering);
}
