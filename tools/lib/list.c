// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Looking into the module. */
#include "internal.h"

/**
 * cmf_list() - get the next records of any listing
 * @fd: any descriptor of the module
 * @request: such as CMF_IOC_LIST_MEMBERS
 * @service_id: the service, or 0 for CMF_IOC_LIST_SERVICES
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the records, with zeroes in fields that the module does not know
 * @record_size: the size of one
 * @count: how many fit there
 *
 * cmf_list_services() and its kin are made of this.
 *
 * Return: how many were written, 0 at the end, or a negative errno.
 */
int cmf_list(int fd, unsigned long request, uint64_t service_id, struct cmf_cursor *cursor,
	     void *records, size_t record_size, unsigned int count)
{
	while (!cursor->done) {
		struct cmf_list_args args = {
			.size = sizeof(args),
			.record_size = record_size,
			.service_id = service_id,
			.cursor = cursor->position,
			.records = (uintptr_t)records,
			.count = count,
		};
		int ret = cmf_ioctl(fd, request, &args);

		if (ret < 0)
			return ret;
		cursor->position = args.cursor;
		cursor->done = args.done;
		if (args.count)
			return (int)args.count;
	}
	return 0;
}

/**
 * cmf_query_cache() - count the look-ups that outgoing connections have shared
 * @fd: any descriptor of the module
 * @info: gets the counts
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int cmf_query_cache(int fd, struct cmf_cache_info *info, size_t size)
{
	memset(info, 0, size);
	info->size = size;
	return cmf_ioctl(fd, CMF_IOC_CACHE_INFO, info);
}

/**
 * cmf_query_totals() - count the requests of all services that this namespace has had
 * @fd: any descriptor of the module
 * @totals: gets the counts
 * @size: the size of @totals
 *
 * Return: 0 or a negative errno.
 */
int cmf_query_totals(int fd, struct cmf_totals *totals, size_t size)
{
	memset(totals, 0, size);
	totals->size = size;
	return cmf_ioctl(fd, CMF_IOC_TOTALS, totals);
}

/**
 * cmf_list_connections() - get the next connections of this network namespace
 * @fd: any descriptor of the module
 * @service_id: the service, or 0 for all
 * @cursor: all zeroes at first; out: where to go on
 * @records: out: the caller's own connections, or with CAP_NET_ADMIN everybody's
 * @record_size: the size of one
 * @count: how many fit there
 *
 * Return: how many were written, 0 at the end, or a negative errno.
 */
int cmf_list_connections(int fd, uint64_t service_id, struct cmf_cursor *cursor,
			 struct cmf_connection_info *records, size_t record_size,
			 unsigned int count)
{
	return cmf_list(fd, CMF_IOC_LIST_CONNECTIONS, service_id, cursor, records, record_size,
			count);
}

/**
 * cmf_monitor() - follow arrivals, refusals and members as they happen
 * @service_id: the service, which need not be open yet, or 0 for all
 * @open_flags: 0, or O_NONBLOCK so that cmf_notice() never waits
 *
 * Without CAP_NET_ADMIN, only the caller's own services and members are followed.
 *
 * Return: the monitor's descriptor, or a negative errno: -EUSERS if the user has
 * CMF_MAX_MONITORS.
 */
int cmf_monitor(uint64_t service_id, int open_flags)
{
	struct cmf_monitor_args args = { .size = sizeof(args), .service_id = service_id };

	return cmf_open_as(CMF_IOC_MONITOR, &args, open_flags);
}

/**
 * cmf_notice() - read a monitor's oldest notice
 * @monitor: from cmf_monitor()
 * @notice: gets it
 * @size: the size of @notice
 *
 * Return: 0 or a negative errno.
 */
int cmf_notice(int monitor, struct cmf_notice *notice, size_t size)
{
	memset(notice, 0, size);
	notice->size = size;
	return cmf_ioctl(monitor, CMF_IOC_NOTICE, notice);
}
