// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A libFuzzer target for the parsers of fields and addresses. Each line of the input is
 * added to one filter, and whatever the library promises about that is checked.
 */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <cmfilter.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_error(int result, const char error[CMF_ERROR_SIZE])
{
	size_t len = strnlen(error, CMF_ERROR_SIZE);

	assert(result == -EINVAL || result == -ERANGE || result == -EEXIST);
	/* One that fills the buffer has lost the end of its advice. */
	assert(len > 0 && len < CMF_ERROR_SIZE - 1);
	for (size_t i = 0; i < len; i++)
		assert(error[i] >= ' ' && error[i] <= '~');
}

static void check_growth(const struct cmf_filter *before, const struct cmf_filter *after,
			 uint64_t service)
{
	assert(!after->flags && !after->device);
	for (size_t i = 0; i < CMF_MATCH_SIZE; i++) {
		assert(!(after->value[i] & ~after->mask[i]));
		assert((after->mask[i] & before->mask[i]) == before->mask[i]);
		assert((after->value[i] & before->mask[i]) == before->value[i]);
		assert(i >= cmf_data_offset(service) || !after->mask[i]);
	}
}

static void add_field(struct cmf_filter *filter, uint64_t service, const char *text)
{
	struct cmf_filter before = *filter, without_error = *filter;
	char error[CMF_ERROR_SIZE] = "";
	int result = cmf_parse_field(filter, service, text, error);

	assert(cmf_parse_field(&without_error, service, text, NULL) == result);
	if (result) {
		check_error(result, error);
		assert(!memcmp(filter, &before, sizeof(before)));
	} else {
		check_growth(&before, filter, service);
	}
}

static void check_round_trip(const struct cmf_filter *filter, uint64_t service)
{
	struct cmf_filter again = {};
	char text[CMF_FIELD_SIZE];
	size_t offset = 0;

	while (cmf_format_field(filter, service, &offset, text))
		assert(!cmf_parse_field(&again, service, text, NULL));
	assert(!memcmp(&again, filter, sizeof(again)));
}

static void check_address(const char *text)
{
	struct cmf_address address, again;
	char formatted[CMF_ADDRESS_SIZE];
	struct cmf_filter filter = {};
	unsigned int bits, bits_again;

	if (cmf_parse_address(&address, &bits, text))
		return;
	assert(!cmf_parse_address(&again, NULL, cmf_format_address(&address, formatted)));
	assert(!memcmp(&again, &address, sizeof(again)));

	assert(!cmf_filter_add_address(&filter, CMF_SIDE_PEER, &address, bits));
	assert(!cmf_filter_get_address(&filter, CMF_SIDE_PEER, &again, &bits_again));
	assert(bits_again == bits && again.family == address.family);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *input = strndup((const char *)data, size), *rest = input, *line;
	struct cmf_filter for_port = {}, for_job = {};

	while ((line = strsep(&rest, "\n"))) {
		/* A copy of its own size lets the sanitizer see a read past its end. */
		char *text = strdup(line);

		assert(text);
		add_field(&for_port, cmf_port_service(1), text);
		add_field(&for_job, cmf_job_service(1), text);
		check_address(text);
		free(text);
	}
	check_round_trip(&for_port, cmf_port_service(1));
	check_round_trip(&for_job, cmf_job_service(1));
	free(input);
	return 0;
}
