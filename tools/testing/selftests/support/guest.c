// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "selftest.h"

#define COUNTERS_FILE	"/dev/shm/cmf-selftests-counters"
#define PARAMETERS	"/sys/module/ib_cm_filter/parameters/"
#define SAVED		"/dev/shm/cmf-selftests-saved-"
#define CONTROLS	"/sys/kernel/debug/ib_subnet/"
#define GUEST_FUNCTIONS	"$CMF_SRC/tools/testing/vm/guest/functions.sh"
#define EXTRA_NETDEV	"extra"
#define EXTRA_DEVICE	"plugged"
#define MAX_GIDS	32

/* Below the ephemeral ports, and above the queue pairs that rxe hands out */
#define FIRST_PORT	21000
#define PORTS		10000
#define FIRST_FAKE_QP	0x200000
#define FAKE_QPS	0xd00000
#define FIRST_JOB	0x5e1f0000
#define FIRST_RAW_ID	0x7e57000000000000ULL

struct counters {
	atomic_uint services;
	atomic_uint queue_pairs;
	atomic_uint devices;
};

static struct counters *counters;

/* Before main(), so that a test may give up its privileges or descriptors. */
static void __attribute__((constructor)) map_counters(void)
{
	int fd = open(COUNTERS_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	counters = MAP_FAILED;
	if (fd < 0)
		return;
	if (!ftruncate(fd, sizeof(*counters)))
		counters = mmap(NULL, sizeof(*counters), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

static struct counters *shared_counters(void)
{
	ck_assert_msg(counters != MAP_FAILED, "cannot map " COUNTERS_FILE);
	return counters;
}

uint16_t unique_port(void)
{
	return FIRST_PORT + shared_counters()->services++ % PORTS;
}

uint64_t unique_port_service(void)
{
	return cmf_port_service(unique_port());
}

uint64_t unique_job_service(void)
{
	return cmf_job_service(FIRST_JOB + shared_counters()->services++);
}

uint64_t unique_raw_service(void)
{
	return FIRST_RAW_ID + shared_counters()->services++;
}

uint32_t fake_qp_num(void)
{
	return FIRST_FAKE_QP + shared_counters()->queue_pairs++ % FAKE_QPS;
}

static const char *guest_variable(const char *name)
{
	const char *value = getenv(name);

	ck_assert_msg(value, "%s is not set: run the tests in a guest", name);
	return value;
}

bool on_infiniband(void)
{
	return !strcmp(guest_variable("VM_FABRIC"), "ib");
}

void need_many_address_handles(void)
{
	if (!on_infiniband() && on_linux_5_10())
		test_skip("this rxe has only 100 address handles");
}

void need_roce(const char *why)
{
	if (on_infiniband())
		test_skip("needs RoCE: %s", why);
}

const char *first_device_name(void)
{
	return guest_variable("VM_DEVICE");
}

const char *guest_address(void)
{
	return guest_variable("VM_ADDR");
}

const char *guest_second_address(void)
{
	return guest_variable("VM_ADDR2");
}

const char *guest_address6(void)
{
	return guest_variable("VM_ADDR6");
}

struct cmf_address parse_address(const char *host)
{
	struct cmf_address address;

	ck_assert_int_eq(cmf_lookup_host(&address, host), 0);
	return address;
}

unsigned int setting(const char *variable, unsigned int usual)
{
	const char *text = getenv(variable);
	uint64_t number = usual;

	if (text)
		ck_assert_msg(!cmf_parse_number(&number, text, UINT_MAX), "%s is not a number",
			      variable);
	return number;
}

long read_number(const char *path)
{
	FILE *file = fopen(path, "re");
	char text[32];

	ck_assert_msg(file && fgets(text, sizeof(text), file), "cannot read %s: %m", path);
	fclose(file);
	return strtoul(text, NULL, 0);
}

void write_text(const char *path, const char *format, ...)
{
	FILE *file = fopen(path, "we");
	va_list arguments;

	ck_assert_msg(file, "cannot open %s: %m", path);
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	ck_assert_msg(!fclose(file), "cannot write %s: %m", path);
}

void run_shell(const char *format, ...)
{
	va_list arguments;
	char *command;
	int len;

	va_start(arguments, format);
	len = vasprintf(&command, format, arguments);
	va_end(arguments);
	ck_assert_int_ge(len, 0);
	ck_assert_msg(system(command) == 0, "failed: %s", command);
	free(command);
}

uint32_t device_index(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int index = -1;

	ck_assert_ptr_nonnull(devices);
	for (struct ibv_device **device = devices; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			index = ibv_get_device_index(*device);
	ibv_free_device_list(devices);
	ck_assert_msg(index >= 0, "there is no device %s", name);
	return index;
}

struct in6_addr gid_of(const char *host)
{
	struct cmf_address address = parse_address(host);
	struct in6_addr gid = {};

	if (address.family == AF_INET) {
		gid.s6_addr16[5] = UINT16_MAX;
		memcpy(&gid.s6_addr32[3], address.bytes, sizeof(gid.s6_addr32[3]));
	} else {
		memcpy(&gid, address.bytes, sizeof(gid));
	}
	return gid;
}

int find_gid(struct ibv_context *context, const struct in6_addr *gid)
{
	struct ibv_gid_entry entries[MAX_GIDS];
	ssize_t count = ibv_query_gid_table(context, entries, MAX_GIDS, 0);

	for (ssize_t i = 0; i < count; i++)
		if (!memcmp(&entries[i].gid, gid, sizeof(*gid)))
			return entries[i].gid_index;
	return -1;
}

void wait_for_gid(const struct rxe_device *device, const char *host, bool present)
{
	struct in6_addr gid = gid_of(host);
	struct ibv_context *context;

	if (on_infiniband())
		return;
	ck_assert_int_eq(cmf_open_device(device->index, &context), 0);
	wait_until((find_gid(context, &gid) >= 0) == present);
	ibv_close_device(context);
}

struct rxe_device first_device(void)
{
	struct rxe_device device = { .index = device_index(first_device_name()) };

	snprintf(device.name, sizeof(device.name), "%s", first_device_name());
	snprintf(device.netdev, sizeof(device.netdev), "%s", guest_variable("VM_NETDEV"));
	snprintf(device.address, sizeof(device.address), "%s", guest_address());
	return device;
}

struct rxe_device plug_device(void)
{
	unsigned int number = shared_counters()->devices++ % 256;
	struct rxe_device device;

	snprintf(device.name, sizeof(device.name), EXTRA_DEVICE "%u", number);
	snprintf(device.netdev, sizeof(device.netdev), EXTRA_NETDEV "%u", number);
	snprintf(device.address, sizeof(device.address), "198.18.%u.1", number);
	if (!on_infiniband())
		run_shell("printf 'link add %s up type dummy\\naddress add %s/24 dev %s' | ip -b -",
			  device.netdev, device.address, device.netdev);
	replug_device(&device);
	return device;
}

void unplug_device(const struct rxe_device *device)
{
	run_shell("rdma link delete %s", device->name);
}

void replug_device(struct rxe_device *device)
{
	if (!strcmp(device->name, first_device_name()))
		run_shell("bash -c '. %s; vm_device_add'", GUEST_FUNCTIONS);
	else if (on_infiniband())
		run_shell("subnet plug %s %s %s/24", device->name, device->netdev, device->address);
	else
		run_shell("rdma link add %s type rxe netdev %s", device->name, device->netdev);
	device->index = device_index(device->name);
}

void recreate_first_device(void)
{
	struct rxe_device device = first_device();

	unplug_device(&device);
	replug_device(&device);
}

/* Valid until this thread's next call */
static const char *path_of(const char *prefix, const char *name)
{
	static __thread char path[128];

	snprintf(path, sizeof(path), "%s%s", prefix, name);
	return path;
}

static void copy_setting(const char *to, const char *from, const char *name)
{
	FILE *file = fopen(path_of(from, name), "re");
	char line[32];

	ck_assert_msg(file && fgets(line, sizeof(line), file), "cannot read %s%s", from, name);
	fclose(file);
	write_text(path_of(to, name), "%s", line);
}

/* The first value is kept in a file, which outlives the case's process. */
void set_module_parameter(const char *name, unsigned int value)
{
	if (access(path_of(SAVED, name), F_OK))
		copy_setting(SAVED, PARAMETERS, name);
	write_text(path_of(PARAMETERS, name), "%u\n", value);
}

static void restore_parameter(const char *name)
{
	copy_setting(PARAMETERS, SAVED, name);
	unlink(path_of(SAVED, name));
}

static void remove_extra_device(const char *number)
{
	run_shell("rdma link delete " EXTRA_DEVICE "%s 2>/dev/null || true", number);
	if (!on_infiniband())
		run_shell("ip link delete " EXTRA_NETDEV "%s", number);
}

static void visit_suffixes(const char *pattern, void (*action)(const char *suffix))
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		action(found.gl_pathv[i] + strcspn(pattern, "*"));
	globfree(&found);
}

void restore_guest(void)
{
	if (on_infiniband()) {
		set_control("ignore", 0);
		set_control("refuse", 0);
		set_control("delay_ms", 0);
	}
	visit_suffixes(SAVED "*", restore_parameter);
	visit_suffixes("/sys/class/net/" EXTRA_NETDEV "*", remove_extra_device);
}

const char *module_file(void)
{
	static char path[PATH_MAX];
	struct utsname kernel;

	ck_assert_int_eq(uname(&kernel), 0);
	snprintf(path, sizeof(path), "%s/module/%s/drivers/infiniband/cm_filter/ib_cm_filter.ko",
		 getenv("CMF_BUILD"), kernel.release);
	return path;
}

int load_module(void)
{
	int file = open(module_file(), O_RDONLY | O_CLOEXEC);
	int result;

	ck_assert_msg(file >= 0, "cannot open %s: %m", module_file());
	result = syscall(SYS_finit_module, file, "", 0) ? -errno : 0;
	close(file);
	return result;
}

void unload_module(void)
{
	wait_until(!syscall(SYS_delete_module, "ib_cm_filter", O_NONBLOCK));
}

void set_control(const char *name, uint64_t value)
{
	write_text(path_of(CONTROLS, name), "%" PRIu64 "\n", value);
}

uint64_t get_control(const char *name)
{
	return read_number(path_of(CONTROLS, name));
}

void reset_controls(void)
{
	set_control("vib0/1/lid", FIRST_LID);
	set_control("vib0/1/manager_lid", ADMINISTRATOR_LID);
	set_control("vib0/1/pkeys", 0xffff);
	set_control("path_queries", 0);
}
