// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <sys/ioctl.h>

#include "selftest.h"

int try_ioctl(int fd, unsigned long command, void *args)
{
	int result = ioctl(fd, command, args);

	return result < 0 ? -errno : result;
}

int ask_module(unsigned long command, void *args)
{
	int blank = cmf_open(0);
	int result;

	ck_assert_int_ge(blank, 0);
	result = try_ioctl(blank, command, args);
	close(blank);
	return result;
}

struct cmf_list_args list_args(uint64_t service, void *records, size_t record_size, size_t count)
{
	return (struct cmf_list_args) {
		.size = sizeof(struct cmf_list_args),
		.record_size = record_size,
		.service_id = service,
		.records = (uintptr_t)records,
		.count = count,
	};
}

static size_t list_all(unsigned long command, struct cmf_list_args args)
{
	ck_assert_int_eq(ask_module(command, &args), 0);
	ck_assert_uint_eq(args.done, 1);
	return args.count;
}

size_t list_members(uint64_t service, struct cmf_member_info *members, size_t room)
{
	return list_all(CMF_IOC_LIST_MEMBERS, list_args(service, members, sizeof(*members), room));
}

size_t list_devices(uint64_t service, struct cmf_device_info *devices, size_t room)
{
	return list_all(CMF_IOC_LIST_DEVICES, list_args(service, devices, sizeof(*devices), room));
}

size_t list_refusals(uint64_t service, struct cmf_refusal refusals[CMF_MAX_REFUSALS])
{
	return list_all(CMF_IOC_LIST_REFUSALS,
			list_args(service, refusals, sizeof(*refusals), CMF_MAX_REFUSALS));
}

static bool find_service(uint64_t service, struct cmf_service_info *info)
{
	struct cmf_list_args args = list_args(0, info, sizeof(*info), 1);

	args.cursor = service;
	ck_assert_int_eq(ask_module(CMF_IOC_LIST_SERVICES, &args), 0);
	return args.count == 1 && info->service_id == service;
}

bool service_exists(uint64_t service)
{
	struct cmf_service_info info = {};

	return find_service(service, &info);
}

struct cmf_service_info service_info(uint64_t service)
{
	struct cmf_service_info info = {};

	ck_assert_msg(find_service(service, &info), "the service does not exist");
	return info;
}

void wait_for_waiting(uint64_t service, unsigned int count)
{
	int64_t since = now_ms();

	while (service_info(service).waiting != count)
		ck_assert_msg(keep_waiting(since), "%u requests are waiting, not %u",
			      service_info(service).waiting, count);
}

/* A dropped request is repeated and counted again, so more may follow. */
void wait_for_refused(uint64_t service, enum cmf_cause cause, unsigned int count)
{
	int64_t since = now_ms();

	while (service_info(service).refused[cause] < count)
		ck_assert_msg(keep_waiting(since), "fewer than %u refusals had cause %d",
			      count, cause);
}

struct cmf_cache_info cache_info(void)
{
	struct cmf_cache_info info = { .size = sizeof(info) };

	ck_assert_int_eq(ask_module(CMF_IOC_CACHE_INFO, &info), 0);
	return info;
}
