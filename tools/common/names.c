// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "names.h"

bool is_datagram_service(uint64_t service_id)
{
	return cmf_data_offset(service_id) && service_id == cmf_udp_service((uint16_t)service_id);
}

bool is_job_service(uint64_t service_id)
{
	return service_id == cmf_job_service((uint32_t)service_id);
}

/* This and user_name() remember their last answer: a long listing repeats the question. */
const char *process_name(pid_t pid)
{
	static char name[64];
	static pid_t known;
	char path[64];
	ssize_t len = 0;
	int fd;

	if (pid == known)
		return name;
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		len = read(fd, name, sizeof(name));
		close(fd);
	}
	name[len > 0 ? len - 1 : 0] = '\0';
	known = pid;
	return name;
}

const char *user_name(uid_t uid)
{
	static char name[64];
	static uid_t known;
	const struct passwd *user;

	if (name[0] && uid == known)
		return name;
	user = getpwuid(uid);
	if (user)
		snprintf(name, sizeof(name), "%s", user->pw_name);
	else
		snprintf(name, sizeof(name), "%u", uid);
	known = uid;
	return name;
}

const char *describe_service(uint64_t service_id)
{
	static char text[64];

	if (cmf_data_offset(service_id))
		snprintf(text, sizeof(text), "%sport %u",
			 is_datagram_service(service_id) ? "UDP " : "", (uint16_t)service_id);
	else if (is_job_service(service_id))
		snprintf(text, sizeof(text), "job %u", (uint32_t)service_id);
	else
		snprintf(text, sizeof(text), "service ID 0x%016" PRIx64, service_id);
	return text;
}

const char *describe_process(pid_t pid)
{
	static char text[96];
	const char *name;

	if (!pid)
		return "a process that cannot be seen from here";
	name = process_name(pid);
	snprintf(text, sizeof(text), *name ? "process %d (%s)" : "process %d", pid, name);
	return text;
}
