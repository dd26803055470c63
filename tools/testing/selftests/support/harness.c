// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <fnmatch.h>
#include <limits.h>

#include "selftest.h"

/* Check counts a case's microseconds in an int, and fails the case if that overflows. */
#define LONGEST_TIMED_SECONDS (INT_MAX / 1000000)

static struct test_case *cases;
static SFun fixture_setup, fixture_teardown;
static char skip_reason[256];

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

static void tear_down(int round __attribute__((unused)))
{
	if (fixture_teardown)
		fixture_teardown();
	if (getenv("VM_FABRIC"))
		restore_guest();
}

/* Only a case that has passed gets here. Check would go on to report its time. */
static void exit_untimed(void)
{
	exit(EXIT_SUCCESS);
}

/* Returns false after a failure, which it describes. A skip sets skip_reason. */
static bool run_in_child(const TTest *test, SFun setup, int round, int timeout)
{
	struct SRunner *runner;
	bool timed = timeout && timeout <= LONGEST_TIMED_SECONDS;
	size_t prefix = strlen(TEST_SKIP_PREFIX);
	struct Suite *suite = suite_create(test->file);
	struct TCase *tcase = tcase_create(test->name);
	struct TestResult **results, *result;
	bool ok;

	tcase_add_checked_fixture(tcase, setup, timed ? NULL : exit_untimed);
	tcase_add_loop_test(tcase, test, round, round + 1);
	tcase_set_timeout(tcase, timeout);
	suite_add_tcase(suite, tcase);

	runner = srunner_create(suite);
	srunner_run(runner, NULL, test->name, CK_SILENT);
	if (srunner_ntests_run(runner) != 1)
		errx(EXIT_FAILURE, "Check did not run %s", test->name);
	results = srunner_results(runner);
	result = results[0];

	ok = tr_rtype(result) == CK_PASS;
	if (tr_rtype(result) == CK_FAILURE && !strncmp(tr_msg(result), TEST_SKIP_PREFIX, prefix)) {
		snprintf(skip_reason, sizeof(skip_reason), "%s", tr_msg(result) + prefix);
		ok = true;
	} else if (!ok) {
		printf("# %s:%d: %s%s\n", tr_lfile(result), tr_lno(result),
		       tr_rtype(result) == CK_ERROR ? "after this point: " : "", tr_msg(result));
	}
	free(results);
	srunner_free(runner);
	return ok;
}

static bool run_round(const struct test_case *test, int round, int number)
{
	static const TTest teardown = { "teardown", tear_down, __FILE__, __LINE__ };
	bool ok;

	skip_reason[0] = '\0';
	ok = run_in_child(&test->test, fixture_setup, round, test->timeout);
	ok &= run_in_child(&teardown, NULL, 0, TEST_DEFAULT_TIMEOUT);

	printf("%s %d - %s", ok ? "ok" : "not ok", number, test->test.name);
	if (test->rounds > 1)
		printf("[%d]", round);
	if (ok && skip_reason[0])
		printf(" # SKIP %s", skip_reason);
	putchar('\n');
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
