// SPDX-License-Identifier: GPL-2.0
/*
 * Which devices a service listens on. A listen takes its service ID from every namespace that
 * shares the device, so a service has one only where a request for its filters could arrive.
 */
#undef pr_fmt	/* OFED includes the kernel's headers before this line. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "listen.h"

/* A service whose filters have more than this listens wherever its namespace can. */
#define MAX_BIND_ADDRS 16

/* A removal is remembered while it is among the latest, and in any case for this long. */
#define KEPT_REMOVALS	16
#define REMOVAL_SECONDS	60

static struct cmf_service_device *find_device(const struct cmf_service *service,
					      const struct cmf_device *device)
{
	struct cmf_service_device *sdev;

	list_for_each_entry(sdev, &service->devices, node)
		if (sdev->device == device)
			return sdev;
	return NULL;
}

/* A listen that fails stays, to be shown, and is tried again later. */
static void update_device(struct cmf_service_device *sdev)
{
	const struct cmf_service *service = sdev->service;
	const struct cmf_bind_addr *bind_addr;
	bool wanted = false;
	int ret = 0;

	list_for_each_entry(bind_addr, &service->bind_addrs, node)
		wanted = wanted || cmf_device_has_bind_addr(sdev->device, service, bind_addr);

	if (!wanted)
		cmf_cm_listen_leave(sdev);
	else if (!sdev->listen)
		ret = cmf_cm_listen_join(sdev);
	if (ret && !sdev->error)
		pr_warn_ratelimited("cannot listen on %s for service ID 0x%016llx: %pe\n",
				    sdev->device->ib->name, service->id, ERR_PTR(ret));
	sdev->error = ret;
}

/* Passes over a device that the namespace does not see. */
int cmf_service_add_device(struct cmf_service *service, struct cmf_device *device)
{
	struct cmf_service_device *sdev;

	if (!rdma_dev_access_netns(device->ib, service->net))
		return 0;
	sdev = kzalloc(sizeof(*sdev), GFP_KERNEL_ACCOUNT);
	if (!sdev)
		return -ENOMEM;

	sdev->service = service;
	sdev->device = device;
	list_add_tail(&sdev->node, &service->devices);
	update_device(sdev);
	return sdev->error;
}

/* Takes in new devices, and follows any other change. Returns whether one needs another try. */
bool cmf_service_update_devices(struct cmf_service *service, bool only_failed)
{
	struct cmf_device *device;
	bool failed = false;
	unsigned long index;

	for (index = 0; (device = cmf_device_next(&index)); index++) {
		struct cmf_service_device *sdev = find_device(service, device);

		if (sdev && (sdev->error || !only_failed))
			update_device(sdev);
		if (sdev ? sdev->error : cmf_service_add_device(service, device))
			failed = true;
	}
	return failed;
}

/* Keeps the bits that decide on which devices a request can arrive. */
static void keep_bind_bits(struct cmf_key *to, const struct cmf_key *from, u64 service_id)
{
	const struct cmf_ip_header *header = (const void *)from->data;
	struct cmf_ip_header *kept = (void *)to->data;

	*to = (struct cmf_key){ .device = from->device, .interface = from->interface };
	if (cmf_id_is_ip(service_id)) {
		kept->ip_version = header->ip_version & 0xf0;
		memcpy(kept->destination, header->destination, sizeof(kept->destination));
	}
}

static bool is_anywhere(const struct cmf_key *mask)
{
	return bitmap_empty(mask->bits, CMF_KEY_BITS);
}

/* Listens wherever @bind_addr adds a device, or else on none of those. */
static int add_bind_addr(struct cmf_service *service, struct cmf_bind_addr *bind_addr)
{
	struct cmf_service_device *sdev;
	int ret = 0;

	list_for_each_entry(sdev, &service->devices, node)
		if (!ret && !sdev->listen && !sdev->error &&
		    cmf_device_has_bind_addr(sdev->device, service, bind_addr))
			ret = cmf_cm_listen_join(sdev);
	if (!ret) {
		list_add_tail(&bind_addr->node, &service->bind_addrs);
		return 0;
	}

	list_for_each_entry(sdev, &service->devices, node)
		if (sdev->listen)
			update_device(sdev);
	return ret;
}

/* Returns a use of the bind address that covers @filter, or an error pointer. */
struct cmf_bind_addr *cmf_bind_addr_get(struct cmf_service *service, const struct cmf_key *filter,
					const struct cmf_key *filter_mask)
{
	struct cmf_bind_addr *bind_addr, *anywhere = NULL;
	struct cmf_key value, mask;
	unsigned int count = 0;
	int ret;

	keep_bind_bits(&value, filter, service->id);
	keep_bind_bits(&mask, filter_mask, service->id);
	list_for_each_entry(bind_addr, &service->bind_addrs, node) {
		if (!cmf_key_compare(&bind_addr->value, &value, &mask) &&
		    bitmap_equal(bind_addr->mask.bits, mask.bits, CMF_KEY_BITS))
			goto found;
		if (is_anywhere(&bind_addr->mask))
			anywhere = bind_addr;
		else
			count++;
	}
	bind_addr = anywhere;
	if (count >= MAX_BIND_ADDRS && bind_addr)
		goto found;

	bind_addr = kzalloc(sizeof(*bind_addr), GFP_KERNEL_ACCOUNT);
	if (!bind_addr)
		return ERR_PTR(-ENOMEM);
	refcount_set(&bind_addr->users, 1);
	if (count < MAX_BIND_ADDRS) {
		bind_addr->value = value;
		bind_addr->mask = mask;
	}
	ret = add_bind_addr(service, bind_addr);
	if (ret) {
		kfree(bind_addr);
		return ERR_PTR(ret);
	}
	return bind_addr;

found:
	refcount_inc(&bind_addr->users);
	return bind_addr;
}

/* Any thread may yet ask, so nothing shows that a record has had its last reader. */
static void forget_old_removals(struct cmf_service *service)
{
	u64 kept_ns = (u64)cmf_deadline_within(REMOVAL_SECONDS) / HZ * NSEC_PER_SEC;
	struct cmf_service_device *sdev, *next;
	u64 now_ns = ktime_get_ns();

	lockdep_assert_held(&service->removed_lock);
	list_for_each_entry_safe_reverse(sdev, next, &service->removed, node) {
		if (service->nr_removed - sdev->removal.number < KEPT_REMOVALS ||
		    now_ns - sdev->removal.time_ns < kept_ns)
			break;
		list_del(&sdev->node);
		kfree(sdev);
	}
}

/* The structure stays as the record of the removal, so that cannot lack memory. */
void cmf_service_remove_device(struct cmf_service *service, struct cmf_device *device)
{
	struct cmf_service_device *sdev = find_device(service, device);

	if (!sdev)
		return;
	cmf_cm_listen_leave(sdev);
	sdev->device = NULL;
	sdev->removal = (struct cmf_removal){
		.number = service->nr_removed + 1,
		.device_index = device->ib->index,
		.device_key = device->key,
		.time_ns = ktime_get_ns(),
	};

	spin_lock(&service->removed_lock);
	list_move(&sdev->node, &service->removed);
	WRITE_ONCE(service->nr_removed, sdev->removal.number);
	forget_old_removals(service);
	spin_unlock(&service->removed_lock);

	cmf_service_wake_all(service);
}

/* No member is left. */
void cmf_service_free_devices(struct cmf_service *service)
{
	struct cmf_service_device *sdev, *next;

	list_splice(&service->removed, &service->devices);
	list_for_each_entry_safe(sdev, next, &service->devices, node) {
		cmf_cm_listen_leave(sdev);
		kfree(sdev);
	}
}

/* Describes the first device from index @from on that the service can use, if there is one. */
bool cmf_service_describe_device(const struct cmf_service *service, u64 from,
				 struct cmf_device_info *info)
{
	unsigned long index = min_t(u64, from, U32_MAX);
	struct cmf_device *device;

	for (; (device = cmf_device_next(&index)); index++) {
		const struct cmf_service_device *sdev = find_device(service, device);

		if (sdev ? !sdev->listen && !sdev->error :
			   !rdma_dev_access_netns(device->ib, service->net))
			continue;
		info->device = index;
		info->error = sdev ? -sdev->error : ENOMEM;
		strscpy_pad(info->name, device->ib->name, sizeof(info->name));
		return true;
	}
	return false;
}

/* Finds the first removal beyond number @after, and since @since_ns, that @filter covers. */
bool cmf_service_next_removal(struct cmf_service *service, u32 after, u64 since_ns,
			      const struct cmf_match_entry *filter, struct cmf_removal *removal)
{
	const struct cmf_service_device *sdev;
	bool found = false;

	if (READ_ONCE(service->nr_removed) == after)
		return false;

	spin_lock(&service->removed_lock);
	list_for_each_entry(sdev, &service->removed, node) {
		if (sdev->removal.number <= after || sdev->removal.time_ns < since_ns)
			break;
		if (!filter->value.device || filter->value.device == sdev->removal.device_key) {
			*removal = sdev->removal;
			found = true;
		}
	}
	spin_unlock(&service->removed_lock);
	return found;
}
