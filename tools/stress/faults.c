// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "../selftests/support/selftest.h"
#include "faults.h"
#include "module.h"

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

static FILE *open_attribute(const char *injector, const char *name, const char *mode)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), DEBUGFS "%s/%s", injector, name);
	file = fopen(path, mode);
	ck_assert_msg(file, "cannot open %s: %m", path);
	return file;
}

static void set_attribute(const char *injector, const char *name, unsigned long value)
{
	FILE *file = open_attribute(injector, name, "we");

	fprintf(file, "%lu\n", value);
	ck_assert_int_eq(fclose(file), 0);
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
	restore_guest();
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
	restore_guest();
}

static unsigned int faults_left(const char *injector)
{
	FILE *file = open_attribute(injector, "times", "re");
	char line[32];

	ck_assert_ptr_nonnull(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(line, NULL, 10);
}

unsigned int faults_injected(void)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(injectors); i++)
		count += MAX_FAULTS - faults_left(injectors[i]);
	return count;
}

void fail_nth(unsigned int nth)
{
	int file = open("/proc/thread-self/fail-nth", O_WRONLY | O_CLOEXEC);

	ck_assert_int_gt(dprintf(file, "%u", nth), 0);
	close(file);
}

/* @command prints an address, then a function's offset from it, and the function's size. */
static struct range range_from(const char *command, const char *function)
{
	char line[256], *rest;
	struct range range;
	FILE *output;

	ck_assert_int_eq(setenv("FUNCTION", function, 1), 0);
	output = popen(command, "re");
	ck_assert_ptr_nonnull(output);
	ck_assert_ptr_nonnull(fgets(line, sizeof(line), output));
	pclose(output);

	range.start = strtoul(line, &rest, 16);
	range.start += strtoul(rest, &rest, 16);
	range.end = range.start + strtoul(rest, NULL, 10);
	ck_assert_msg(range.end > range.start, "there is no function %s", function);
	return range;
}

/*
 * Reading all of /proc/kallsyms takes long under KASAN, but a module's address and
 * its file tell the same.
 */
static struct range range_of(const char *function)
{
	ck_assert_int_eq(setenv("MODULE", module_file(), 1), 0);
	return range_from("text=$(cat /sys/module/ib_cm_filter/sections/.text); "
			  "set -- $(readelf -sW \"$MODULE\" | grep \" $FUNCTION$\"); "
			  "echo $text $2 $3", function);
}

void spare_kernel_function(const char *function)
{
	/* The shell's numbers are signed, so the size comes from the addresses' low halves. */
	struct range range = range_from("set -- $(grep -m1 -A1 \" $FUNCTION$\" /proc/kallsyms); "
					"echo $1 0 $((0x${4#ffffffff} - 0x${1#ffffffff}))",
					function);

	for (size_t i = 0; i < ARRAY_SIZE(injectors); i++)
		set_stack_filter(injectors[i], modules, range);
}

void fail_outside_ioctls(unsigned int percent)
{
	if (percent)
		set_stack_filter(SLAB, modules, range_of("cmf_ioctl"));
	set_attribute(SLAB, "probability", percent);
}

void fail_once_under(const char *function)
{
	set_stack_filter(SLAB, range_of(function), nowhere);
	set_attribute(SLAB, "times", 1);
	set_attribute(SLAB, "probability", 100);
}
