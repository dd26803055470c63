/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The values of options. Each function ends the program if the text is not one. */
#ifndef CMFILTER_VALUES_H
#define CMFILTER_VALUES_H

#include "rule.h"

#define MAX_HOST_ADDRESSES 32

uint64_t number_value(const char *option, const char *text, uint64_t min, uint64_t max);
/* In milliseconds, never 0 */
uint32_t time_value(const char *option, const char *text);
uint32_t time_or_zero_value(const char *option, const char *text);
/* The service ID of N, N.STEP or "auto" */
uint64_t job_value(const char *text);
/* Adds N or N-M, or several with commas between. */
void ports_value(struct port_set *ports, const char *option, const char *text);
/* With @prefix_bits NULL, a network is refused. */
struct cmf_address address_value(const char *option, const char *text, unsigned int *prefix_bits);
/* Returns how many of the host's addresses go with @from, which may be empty. */
int host_value(struct cmf_address hosts[MAX_HOST_ADDRESSES], const char *text,
	       const struct cmf_address *from);
/* Narrows the filter and place of @args to NAME[/PORT]. The device may be absent. */
void device_value(struct cmf_listen_args *args, char name[CMF_DEVICE_NAME_SIZE], const char *text);
uint32_t group_value(const char *text);

#endif
