/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Services, processes and users in words. A string lasts until its function is called again. */
#ifndef COMMON_NAMES_H
#define COMMON_NAMES_H

#include <stdbool.h>
#include <sys/types.h>

#include <cmfilter.h>

bool is_datagram_service(uint64_t service_id);
bool is_job_service(uint64_t service_id);

const char *process_name(pid_t pid);
const char *user_name(uid_t uid);

/* "port 7471", "job 5" */
const char *describe_service(uint64_t service_id);
/* "process 412 (cmfilter)" */
const char *describe_process(pid_t pid);

#endif
