// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "error_text.h"
#include "names.h"

#define JOB_IN_USE "another network namespace has it in the same partition; choose another number"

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
	case E2BIG:
		return "the loaded module is older than filters with a %scope or /port; upgrade it";
	case ENOTTY:
		return "the loaded module is older than this command; load the one built with it";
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
	case EEXIST:
		return "the filter has a listener already; give both --share, or change the filter";
	case EINVAL:
		return "the module refuses a value as out of range";
	case EMFILE:
		return "this process has no descriptor left; raise 'ulimit -n'";
	case ENFILE:
		return "the system has no descriptor left; raise the sysctl fs.file-max";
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
	case EPROTOTYPE:
		return "the client wants a type of queue pair that cmfilter does not offer";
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

const char *verbs_error_text(int error)
{
	if (error == -ENOMEM)
		return "out of memory, or of lockable memory; raise 'ulimit -l'";
	if (error == -ENODEV)
		return "libibverbs does not see the device; is ibverbs-providers installed?";
	if (error == -EPERM)
		return "not permitted; a unit may need DeviceAllow=char-infiniband_verbs";
	if (error == -EMFILE || error == -ENFILE || error == -EPROTOTYPE)
		return error_text(error);
	return strerror(-error);
}

const char *join_error_text(int error, const struct cmf_listen_args *args)
{
	if (error == -EACCES && args->flags & CMF_LISTEN_MINE)
		return why_device_is_denied() ?:
		       "another user has opened it, which --mine rules out; see 'cmfilter list'";
	if (error == -EADDRINUSE && is_job_service(args->service_id))
		return JOB_IN_USE;
	if (error == -EINVAL && args->flags & CMF_LISTEN_MINE)
		return "a value is out of range, or the loaded module is older than --mine";
	return error_text(error);
}

const char *job_error_text(int error)
{
	if (error == -EACCES)
		return why_device_is_denied() ?:
		       "another user has that job on this host; choose another number";
	if (error == -EADDRINUSE)
		return JOB_IN_USE;
	if (error == -ENOTUNIQ)
		return "a program that has filters of its own uses that job; choose another number";
	return error_text(error);
}
