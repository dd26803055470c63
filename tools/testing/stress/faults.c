// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "faults.h"

#define DEBUGFS		"/sys/kernel/debug/"
#define SLAB		"failslab"
#define USER_COPY	"fail_usercopy"
#define PAGES		"fail_page_alloc"

/* The kernel counts down from here. */
#define MAX_FAULTS	1000000000

struct range {
	unsigned long start;
	unsigned long end;
};

/* Where x86-64 loads modules. The debug kernel has everything else built in. */
static const struct range modules = { 0xffffffffa0000000, 0xffffffffff000000 };
static const struct range nowhere;

static const char * const injectors[] = { SLAB, USER_COPY, PAGES };

unsigned int sweep_position;

static const char *attribute(const char *injector, const char *name)
{
	static char path[128];

	snprintf(path, sizeof(path), DEBUGFS "%s/%s", injector, name);
	return path;
}

static void set_attribute(const char *injector, const char *name, unsigned long value)
{
	write_text(attribute(injector, name), "%lu\n", value);
}

/* A call fails only if its stack has an address in @required, and none in @spared. */
static void set_stack_filter(const char *injector, struct range required, struct range spared)
{
	set_attribute(injector, "require-start", required.start);
	set_attribute(injector, "require-end", required.end);
	set_attribute(injector, "reject-start", spared.start);
	set_attribute(injector, "reject-end", spared.end);
}

void faults_set_up(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(injectors); i++) {
		set_attribute(injectors[i], "probability", 0);
		set_attribute(injectors[i], "verbose", 0);
		set_attribute(injectors[i], "times", MAX_FAULTS);
		set_stack_filter(injectors[i], modules, nowhere);
	}
	set_attribute(SLAB, "ignore-gfp-wait", 0);
	set_attribute(PAGES, "ignore-gfp-wait", 0);
}

void faults_tear_down(void)
{
	set_attribute(SLAB, "probability", 0);
}

unsigned int faults_injected(void)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(injectors); i++)
		count += MAX_FAULTS - read_number(attribute(injectors[i], "times"));
	return count;
}

void fail_nth(unsigned int nth)
{
	int file = open("/proc/thread-self/fail-nth", O_WRONLY | O_CLOEXEC);

	ck_assert_int_gt(dprintf(file, "%u", nth), 0);
	close(file);
}

/* @command prints an address and a size, in hexadecimal. */
static struct range range_from(const char *command)
{
	FILE *output = popen(command, "re");
	char line[256], *rest;
	struct range range;

	ck_assert(output && fgets(line, sizeof(line), output));
	pclose(output);
	range.start = strtoul(line, &rest, 16);
	range.end = range.start + strtoul(rest, NULL, 16);
	ck_assert_msg(range.end > range.start, "no code was found by: %s", command);
	return range;
}

/* It moves with each load. Reading all of /proc/kallsyms would take long under KASAN. */
static struct range module_code(void)
{
	ck_assert_int_eq(setenv("MODULE", module_file(), 1), 0);
	return range_from("set -- $(size -Ax \"$MODULE\" | grep '^.text ')\n"
			  "echo $(cat /sys/module/ib_cm_filter/sections/.text) $2");
}

/* The shell's numbers are signed, so the size comes from the addresses' low halves. */
static struct range kernel_function(const char *function)
{
	ck_assert_int_eq(setenv("FUNCTION", function, 1), 0);
	return range_from("set -- $(grep -m1 -A1 \" $FUNCTION$\" $VM_KERNEL_DIR/build/System.map); "
			  "printf '%s %x\\n' $1 $((0x${4#ffffffff} - 0x${1#ffffffff}))");
}

void spare_kernel_function(const char *function)
{
	struct range range = kernel_function(function);

	for (size_t i = 0; i < ARRAY_SIZE(injectors); i++)
		set_stack_filter(injectors[i], modules, range);
}

void fail_outside_ioctls(unsigned int percent)
{
	if (percent)
		set_stack_filter(SLAB, module_code(), kernel_function("__x64_sys_ioctl"));
	set_attribute(SLAB, "probability", percent);
}

void fail_next_allocation(void)
{
	set_stack_filter(SLAB, module_code(), nowhere);
	set_attribute(SLAB, "times", 1);
	set_attribute(SLAB, "probability", 100);
}

void sweep(void (*trial)(void))
{
	unsigned int before = faults_injected();

	sweep_position = 0;
	do {
		ck_assert_uint_lt(++sweep_position, MAX_TRIALS);
		trial();
	} while (faults_injected() - before == sweep_position);

	ck_assert_msg(sweep_position > 1, "no fault was injected");
	printf("# %u faults\n", sweep_position - 1);
}

bool failed_cleanly(int result)
{
	ck_assert_msg(result >= 0 || result == -ENOMEM || result == -EFAULT,
		      "fault %u gave: %s", sweep_position, strerror(-result));
	return result < 0;
}
