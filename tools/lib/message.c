// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Errors in one line, which names the service or process, the cause and the way out. */
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "tools.h"

#define RELOAD "stop its users, and as root run 'modprobe -r ib_cm_filter && modprobe ib_cm_filter'"
#define JOB_IN_USE "another network namespace has it in the same partition; choose another number"
#define IN_CONTAINER "in a container it needs CAP_NET_ADMIN on the host, " \
		     "or the module parameter trust_containers"

void vwarning(const char *format, va_list args)
{
	char message[2048], line[4 * sizeof(message)];
	size_t len = 0;

	vsnprintf(message, sizeof(message), format, args);
	for (const char *c = message; *c; c++) {
		if (*c >= ' ' && *c <= '~')
			line[len++] = *c;
		else
			len += sprintf(line + len, "\\x%02x", (unsigned char)*c);
	}
	fprintf(stderr, "cmfilter: %.*s\n", (int)len, line);
}

void warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarning(format, args);
	va_end(args);
}

/* This and user_name() remember their last answer: a long listing asks the same again. */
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

/* Opening the device fails with errors that its ioctls have too. */
static const char *why_device_is_denied(void)
{
	if (!access(CMF_DEVICE_PATH, R_OK | W_OK) || errno == ENOENT)
		return NULL;
	if (errno == EPERM)
		return "this cgroup may not open " CMF_DEVICE_PATH
		       "; allow that with DeviceAllow= in a unit, or --device for a container";
	return "no permission to open " CMF_DEVICE_PATH "; its mode should be 0666";
}

/* The C library's words for these would mislead: the module gives each its own meaning. */
const char *error_text(int error)
{
	switch (-error) {
	case ENOPROTOOPT:
		return "the loaded module is older than this program; " RELOAD;
	case EACCES:
		return why_device_is_denied() ?:
		       "it belongs to another user, who can admit you with 'cmfilter hold --group'";
	case EADDRINUSE:
		return "something outside ib_cm_filter has it; see 'rdma resource show cm_id'";
	case EADDRNOTAVAIL:
		return "not an RDMA address; use one of an interface that 'rdma link' shows";
	case EBADFD:
		return "the module expected another kind of descriptor; this is a bug in cmfilter";
	case ECONNRESET:
		return "the connection has already ended";
	case EDQUOT:
		return "its owner's guards list too many networks; raise max_prefixes";
	case EEXIST:
		return "the filter is in use; give both --share and one --balance, or change it";
	case EINVAL:
		return "the module refuses a value as out of range";
	case EMFILE:
		return "this process has no descriptor left; raise 'ulimit -n'";
	case ENFILE:
		return "the system has no descriptor left; raise the sysctl fs.file-max";
	case EMLINK:
		return "256 users have addresses of it already; use another port";
	case EMSGSIZE:
		return "the private data does not fit the message; shorten it";
	case ENODEV:
		return "no RDMA device serves it in this network namespace; see 'rdma link'";
	case ENOENT:
		return "nothing listens there or holds it; 'cmfilter list' shows what does";
	case ENOMEM:
		return "the kernel or the device is short of memory; try again";
	case ENOSPC:
		return "the service has as many filters as it can have; use a second service";
	case ENOTUNIQ:
		return "the filter overlaps another, and neither is the more specific";
	case ENXIO:
		if (!access("/sys/module/ib_cm_filter/initstate", F_OK))
			return "the module is loaded, but " CMF_DEVICE_PATH
			       " is missing; in a container, pass that device in";
		return "the module is not loaded; as root, run 'modprobe ib_cm_filter'";
	case EOPNOTSUPP:
		return "that does not apply to a datagram service; leave out --udp";
	case EPERM:
		return why_device_is_denied() ?:
		       "it needs a capability that this process lacks; run as root";
	case EPIPE:
		return "the connection has no further events";
	case EPROTO:
		return "the step is out of turn in the handshake; this is a bug in cmfilter";
	case ETOOMANYREFS:
		return "its holders name 64 groups already; name one of those";
	case EUSERS:
		return "4096 listeners and holders share this filter already; narrow it for some";
	case EXFULL:
		return "it has 64 distinct masks already; match the same bits as another filter";
	default:
		return strerror(-error);
	}
}

/* The module has one errno for an owner who does not admit the caller, and for one not trusted. */
static const char *why_owner_is_refused(const struct cmf_listen_args *args)
{
	bool is_job = is_job_service(args->service_id), admitted;
	struct cmf_cursor services = {}, members = {};
	struct cmf_service_info owners[2], service;
	struct cmf_member_info member;
	static char text[320];
	int fd = cmf_open(0), len, found;
	const char *owner;

	if (fd < 0)
		return error_text(fd);
	found = cmf_list_owners(fd, args->service_id, &services, owners, ARRAY_SIZE(owners));
	admitted = cmf_list_members(fd, args->service_id, &members, &member, 1) != -EACCES;
	close(fd);
	if (found < 1)
		return "another user had it until just now; try again";
	if (found > 1)
		return "several users have addresses of it; keep to one that is free, with --addr";

	service = owners[0];
	owner = user_name(service.owner);
	len = snprintf(text, sizeof(text), "it belongs to user %s, ", owner);
	if (args->flags & CMF_LISTEN_MINE)
		snprintf(text + len, sizeof(text) - len, "which --mine rules out");
	else if (!admitted)
		snprintf(text + len, sizeof(text) - len, "who does not admit you; %s",
			 is_job ? "choose another number" :
			 !(service.flags & CMF_SERVICE_WHOLE) ? "keep to a free --addr" :
			 "they can with 'cmfilter hold --group'");
	else if (service.owner && service.owner != args->owner)
		snprintf(text + len, sizeof(text) - len,
			 "whom you do not trust; give --owner %s if you do, or choose another %s",
			 owner, cmf_data_offset(args->service_id) ? "port" : "number");
	else
		snprintf(text + len, sizeof(text) - len, "and --group is for the service's owner");
	return text;
}

static const char *missing_capability(uint64_t service_id)
{
	if (!cmf_data_offset(service_id) && !is_job_service(service_id))
		return "it needs CAP_NET_BIND_SERVICE, and in a container CAP_NET_ADMIN; try --job";
	if (cmf_data_offset(service_id) && (uint16_t)service_id < IPPORT_RESERVED)
		return "a port below 1024 needs CAP_NET_BIND_SERVICE, and " IN_CONTAINER;
	return IN_CONTAINER;
}

const char *join_error_text(int error, const struct cmf_listen_args *args)
{
	uint64_t service_id = args->flags & CMF_LISTEN_ASSIGN ? CMF_SERVICE_JOB : args->service_id;

	if (error == -EACCES)
		return why_owner_is_refused(args);
	if (error == -EPERM)
		return why_device_is_denied() ?: missing_capability(service_id);
	if (error == -EADDRINUSE && is_job_service(service_id))
		return JOB_IN_USE;
	if (error == -EINVAL && service_id >> 56 == 0x02)
		return "ib_cm keeps IDs that start with 0x02 to itself; try --sid auto";
	return error_text(error);
}
