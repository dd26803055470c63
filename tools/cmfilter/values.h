/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The values of options. Each function ends the program if the text is not one. */
#ifndef CMFILTER_VALUES_H
#define CMFILTER_VALUES_H

#include <cmfilter.h>

uint64_t number_value(const char *option, const char *text, uint64_t min, uint64_t max);
/* In milliseconds, never 0 */
uint32_t time_value(const char *option, const char *text);
/* With @prefix_bits NULL, a network is refused. */
struct cmf_address address_value(const char *option, const char *text, unsigned int *prefix_bits);
struct cmf_address host_value(const char *text);
uint32_t device_value(const char *text);
uint32_t group_value(const char *text);

#endif
