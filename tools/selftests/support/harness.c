// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

/* Check counts a case's microseconds in an int, and fails the case if that overflows. */
#define LONGEST_TIMED_SECONDS (INT_MAX / 1000000)

static struct test_case *cases;
static SFun fixture_setup, fixture_teardown;

/* Constructors run in no promised order, so sort the cases by line. */
void test_register(struct test_case *test)
{
	const char *pattern = getenv("CMF_CASE");
	struct test_case **link = &cases;

	if (pattern && *pattern && fnmatch(pattern, test->test.name, 0))
		return;

	while (*link && (*link)->test.line <= test->test.line)
		link = &(*link)->next;
	test->next = *link;
	*link = test;
}

void test_set_fixture(SFun setup, SFun teardown)
{
	fixture_setup = setup;
	fixture_teardown = teardown;
}

void test_tear_down(void)
{
	if (fixture_teardown)
		fixture_teardown();
}

static const char *skip_reason(TestResult *result)
{
	size_t length = strlen(TEST_SKIP_PREFIX);

	if (tr_rtype(result) != CK_FAILURE || strncmp(tr_msg(result), TEST_SKIP_PREFIX, length))
		return NULL;
	return tr_msg(result) + length;
}

static bool report(const struct test_case *test, int round, int number, TestResult *result)
{
	const char *skipped = skip_reason(result);
	bool ok = skipped || tr_rtype(result) == CK_PASS;

	if (!ok)
		printf("# %s:%d: %s%s\n", tr_lfile(result), tr_lno(result),
		       tr_rtype(result) == CK_ERROR ? "after this point: " : "", tr_msg(result));

	printf("%s %d - %s", ok ? "ok" : "not ok", number, test->test.name);
	if (test->rounds > 1)
		printf("[%d]", round);
	if (skipped)
		printf(" # SKIP %s", skipped);
	putchar('\n');
	return ok;
}

/* Only a case that has passed gets here. Check would go on to report its time, and exit. */
static void tear_down_untimed(void)
{
	test_tear_down();
	exit(EXIT_SUCCESS);
}

static bool run_round(const struct test_case *test, int round, int number)
{
	bool timed = test->timeout && test->timeout <= LONGEST_TIMED_SECONDS;
	Suite *suite = suite_create(test->test.file);
	TCase *tcase = tcase_create(test->test.name);
	TestResult **results;
	SRunner *runner;
	bool ok;

	tcase_add_checked_fixture(tcase, fixture_setup,
				  timed ? fixture_teardown : tear_down_untimed);
	tcase_add_loop_test(tcase, &test->test, round, round + 1);
	tcase_set_timeout(tcase, test->timeout);
	suite_add_tcase(suite, tcase);

	runner = srunner_create(suite);
	srunner_run(runner, NULL, test->test.name, CK_SILENT);
	results = srunner_results(runner);
	ok = srunner_ntests_run(runner) == 1 && report(test, round, number, results[0]);

	free(results);
	srunner_free(runner);
	return ok;
}

int main(void)
{
	const struct test_case *test;
	int planned = 0, number = 0;
	bool ok = true;

	setvbuf(stdout, NULL, _IOLBF, 0);

	for (test = cases; test; test = test->next)
		planned += test->rounds;
	printf("1..%d\n", planned);

	for (test = cases; test; test = test->next)
		for (int round = 0; round < test->rounds; round++)
			ok &= run_round(test, round, ++number);

	return ok && planned ? EXIT_SUCCESS : EXIT_FAILURE;
}
