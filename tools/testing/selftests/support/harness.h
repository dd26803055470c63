/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Tests in C: Check's assertions, with a main() that prints TAP.
 *
 *	TEST(closing_frees_the_port)
 *	{
 *		ck_assert_int_eq(...);
 *	}
 *
 * Each case runs in a process group of its own, which is killed when the case
 * ends. CMF_CASE in the environment selects cases by a shell pattern.
 */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <check.h>

#define TEST_DEFAULT_TIMEOUT	120
/* For a case that a setting can enlarge */
#define LONG_TIMEOUT		3600
#define TEST_SKIP_PREFIX	"SKIP "

struct test_case {
	TTest test;
	int rounds;
	int timeout;
	struct test_case *next;
};

void test_register(struct test_case *test);
void test_set_fixture(SFun setup, SFun teardown);

/* A case that runs @count times, with _i from 0, for up to @seconds each. */
#define TEST_FULL(name, count, seconds)						\
	static void name##_body(int _i);					\
	static void __attribute__((constructor)) name##_register(void)		\
	{									\
		static struct test_case test = {				\
			.test = { #name, name##_body, __FILE__, __LINE__ },	\
			.rounds = (count),					\
			.timeout = (seconds),					\
		};								\
										\
		test_register(&test);						\
	}									\
	static void name##_body(int _i __attribute__((unused)))

#define TEST(name)			TEST_FULL(name, 1, TEST_DEFAULT_TIMEOUT)
#define TEST_LOOP(name, count)		TEST_FULL(name, count, TEST_DEFAULT_TIMEOUT)
#define TEST_TIMEOUT(name, seconds)	TEST_FULL(name, 1, seconds)

/*
 * Run around each case; either may be NULL. The setup runs in the case's process. The
 * teardown runs however that ended, in a new one, which has none of the case's variables.
 */
#define TEST_FIXTURE(setup, teardown)						\
	static void __attribute__((constructor)) fixture_register(void)		\
	{									\
		test_set_fixture(setup, teardown);				\
	}

/* End the case as skipped. Takes a literal format and its arguments. */
#define test_skip(...) ck_abort_msg(TEST_SKIP_PREFIX __VA_ARGS__)

#endif
