// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "message.h"
#include "settings.h"

static struct rule *rules;
static size_t rule_count;

static int add_rule(const char *assignment)
{
	struct rule *grown = reallocarray(rules, rule_count + 1, sizeof(*rules));

	if (!grown)
		return -ENOMEM;
	rules = grown;
	return rule_import(&rules[rule_count++], assignment);
}

static void read_environment(void)
{
	for (char **entry = environ; entry && *entry; entry++) {
		int ret = rule_is_variable(*entry) ? add_rule(*entry) : 0;

		/* Going on would let the program listen without its filter. */
		if (ret == -EPROTONOSUPPORT)
			warning("a newer 'cmfilter run' set %.*s; use its own preload",
				(int)strcspn(*entry, "="), *entry);
		else if (ret)
			warning("bad CMFILTER_RUN_ variable (%s); let 'cmfilter run' set it",
				strerror(-ret));
		if (ret)
			_exit(EXIT_FAILURE);
	}
}

bool settings_active(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_environment);
	return rule_count;
}

/* Daemons clear their environment, or write their title over it. */
static void __attribute__((constructor)) read_early(void)
{
	settings_active();
}

const struct rule *settings_find(uint16_t port)
{
	for (size_t i = 0; i < rule_count; i++) {
		if (rules[i].port == port)
			return &rules[i];
	}
	return NULL;
}

const struct rule *settings_pinned(void)
{
	for (size_t i = 0; i < rule_count; i++) {
		if (rules[i].pinned)
			return &rules[i];
	}
	return NULL;
}
