// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// vm: host
/* libcmfilter's fields, numbers and addresses: reading them, and writing them back. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmfilter.h>

#include "support/harness.h"

#define ROWS(table)	(sizeof(table) / sizeof((table)[0]))
#define PORT		(CMF_SERVICE_TCP + 7471)
#define JOB		(CMF_SERVICE_JOB + 1)
#define ROUNDS		20000

static struct cmf_filter parsed(uint64_t service, const char *text)
{
	struct cmf_filter filter = {};
	char error[CMF_ERROR_SIZE];

	ck_assert_msg(!cmf_parse_field(&filter, service, text, error), "%s", error);
	return filter;
}

TEST(fields_give_their_bytes)
{
	static const struct {
		const char *text;
		size_t offset, len;
		const char *value, *mask;
	} rows[] = {
		{ "0:u8=255", 0, 1, "\xff", NULL },
		{ "3:u8=2/0x03", 3, 1, "\x02", "\x03" },
		{ "1:be16=0x1234", 1, 2, "\x12\x34", NULL },
		{ "1:le16=0x1234", 1, 2, "\x34\x12", NULL },
		{ "0:be32=17", 0, 4, "\0\0\0\x11", NULL },
		{ "0:le32=0x100/0xff00", 0, 4, "\0\1\0\0", "\0\xff\0\0" },
		{ "8:be64=0x0102030405060708", 8, 8, "\1\2\3\4\5\6\7\x08", NULL },
		{ "8:le64=18446744073709551614", 8, 8, "\xfe\xff\xff\xff\xff\xff\xff\xff", NULL },
		{ "0:hex=f6ab/feff", 0, 2, "\xf6\xab", "\xfe\xff" },
		{ "8:str=db", 8, 3, "db", NULL },
		{ "0:str=a/b=c: D", 0, 9, "a/b=c: D", NULL },
		{ "0:str=", 0, 1, "", NULL },
		{ "55:u8=1", 55, 1, "\1", NULL },
	};

	for (size_t i = 0; i < ROWS(rows); i++) {
		struct cmf_filter on_port = parsed(PORT, rows[i].text), expected = {};
		struct cmf_filter on_job = parsed(JOB, rows[i].text);
		size_t start = CMF_IP_HEADER_SIZE + rows[i].offset;

		memcpy(expected.value + start, rows[i].value, rows[i].len);
		memset(expected.mask + start, 0xff, rows[i].len);
		if (rows[i].mask)
			memcpy(expected.mask + start, rows[i].mask, rows[i].len);
		ck_assert_msg(!memcmp(&on_port, &expected, sizeof(expected)), "%s", rows[i].text);
		ck_assert_mem_eq(on_job.value + rows[i].offset, rows[i].value, rows[i].len);
	}
}

TEST(spellings_mean_the_same)
{
	static const char *const rows[][2] = {
		{ "0:BE32=17", "0:be32=17" },
		{ "0:be32=0X1F", "0:be32=31" },
		{ "0:u8=007", "0:u8=7" },
		{ "010:u8=010", "10:u8=10" },
		{ "0:u8=09", "0:u8=9" },
		{ "0x10:u8=1", "16:u8=1" },
		{ " 4 : u8 = 1 / 3 \r\n", "4:u8=1/3" },
		{ "0:hex=0xF6AB0E18", "0:be32=0xf6ab0e18" },
		{ "0:Hex=f6:ab:0e:18", "0:be32=0xf6ab0e18" },
		{ "0:hex=f6 ab  0e 18", "0:be32=0xf6ab0e18" },
		{ "0:hex=0xf6 0xab 0x0e 0x18", "0:be32=0xf6ab0e18" },
		{ "0:hex=f6ab-0e18", "0:be32=0xf6ab0e18" },
		{ "0:hex=f6:ab:e:18", "0:be32=0xf6ab0e18" },
		{ "0:STR=Db", "0:hex=446200" },
		{ "0:str=db\r", "0:hex=646200" },
		{ "\ufeff0:str=db\r\n", "0:hex=646200" },
		{ "0:str=d'\u00e0 \u20ac", "0:hex=6427c3a020e282ac00" },
		{ "\u201c4:\u00a0u8=1\u200b/3\u201d\xa0", "4:u8=1/3" },
		{ "0:hex=\"f6\u00a0ab\u202f0e 18\"", "0:be32=0xf6ab0e18" },
	};

	for (size_t i = 0; i < ROWS(rows); i++) {
		struct cmf_filter typed = parsed(PORT, rows[i][0]);
		struct cmf_filter plain = parsed(PORT, rows[i][1]);

		ck_assert_msg(!memcmp(&typed, &plain, sizeof(plain)), "%s", rows[i][0]);
	}
}

TEST(bad_fields_are_named_and_change_nothing)
{
	static const struct {
		const char *text;
		int error;
		const char *says;
	} rows[] = {
		{ "", -EINVAL, "OFFSET:TYPE=VALUE" },
		{ "be32=1", -EINVAL, "OFFSET:TYPE=VALUE" },
		{ "0:be32", -EINVAL, "OFFSET:TYPE=VALUE" },
		{ "0:u32=1", -EINVAL, "unknown type" },
		{ "-1:u8=1", -EINVAL, "offset is not a number" },
		{ "0:u8=", -EINVAL, "value is not a number" },
		{ "0:u8=-1", -EINVAL, "value is not a number" },
		{ "0:u8=ff", -EINVAL, "value is not a number" },
		{ "0:u8=0x", -EINVAL, "value is not a number" },
		{ "0:u8=1 2", -EINVAL, "value is not a number" },
		{ "0:u8=1/", -EINVAL, "mask is not a number" },
		{ "0:u8=256", -ERANGE, "at most 255" },
		{ "0:u8=1/256", -ERANGE, "mask is too large" },
		{ "0:le16=65536", -ERANGE, "at most 65535" },
		{ "0:be32=0x100000000", -ERANGE, "too large for be32" },
		{ "0:be64=18446744073709551616", -ERANGE, "too large for be64" },
		{ "0:be64=0x10000000000000001", -ERANGE, "too large for be64" },
		{ "0:u8=4/3", -EINVAL, "outside the mask" },
		{ "0:hex=", -EINVAL, "not hex bytes" },
		{ "0:hex=abc", -EINVAL, "not hex bytes" },
		{ "0:hex=xy", -EINVAL, "not hex bytes" },
		{ "0:hex=fe80::01", -EINVAL, "not hex bytes" },
		{ "0:hex=0102/ff", -EINVAL, "differ in length" },
		{ "56:u8=1", -ERANGE, "56 bytes" },
		{ "53:be32=1", -ERANGE, "56 bytes" },
		{ "54:str=db", -ERANGE, "closing zero" },
		{ "18446744073709551617:u8=1", -ERANGE, "56 bytes" },
		{ "19:be16=0x0102", -EEXIST, "contradicts" },
	};
	const struct cmf_filter before = parsed(PORT, "20:u8=1");

	for (size_t i = 0; i < ROWS(rows); i++) {
		struct cmf_filter filter = before;
		char error[CMF_ERROR_SIZE] = "";
		int ret = cmf_parse_field(&filter, PORT, rows[i].text, error);

		ck_assert_msg(ret == rows[i].error, "%s gave %d", rows[i].text, ret);
		ck_assert_msg(strstr(error, rows[i].text) && strstr(error, rows[i].says), "%s",
			      error);
		ck_assert_mem_eq(&filter, &before, sizeof(filter));
		ck_assert_int_eq(cmf_parse_field(&filter, PORT, rows[i].text, NULL), ret);
	}
}

TEST(characters_that_deceive_the_eye_are_named)
{
	static const char *const rows[][2] = {
		{ "0:str=db ", "has a space" },
		{ "0 : str = db", "has a space" },
		{ "0:str=db\t\r\n", "has a tab" },
		{ "0:str=db\r\n3:u8=1", "line break" },
		{ "0:str=d\u00a0b", "non-breaking space" },
		{ "0:str=db\xa0", "non-breaking space" },
		{ "0:str=\ufeffdb", "byte order mark" },
		{ "0:str=d\u200bb", "invisible character" },
		{ "0:str=\"db\"", "has a quotation mark" },
		{ "\u201c0:str=db\u201d", "typographic quotation mark" },
		{ "0:hex=f6\u2013ab", "value has a character that is not ASCII" },
		{ "0:u8=\uff11", "value has a character that is not ASCII" },
		{ "0\uff1au8=1", "not ASCII" },
	};

	for (size_t i = 0; i < ROWS(rows); i++) {
		struct cmf_filter filter = {};
		char error[CMF_ERROR_SIZE] = "";

		ck_assert_int_eq(cmf_parse_field(&filter, PORT, rows[i][0], error), -EINVAL);
		ck_assert_msg(strstr(error, rows[i][1]), "%s", error);
	}
}

TEST(a_job_has_all_92_bytes)
{
	struct cmf_filter filter = parsed(JOB, "91:u8=1");
	char error[CMF_ERROR_SIZE];

	ck_assert_int_eq(filter.value[91], 1);
	ck_assert_int_eq(cmf_parse_field(&filter, JOB, "92:u8=1", error), -ERANGE);
	ck_assert_ptr_nonnull(strstr(error, "92 bytes"));
	ck_assert_int_eq(cmf_filter_add(&filter, JOB, SIZE_MAX, "ab", NULL, 2), -ERANGE);
}

TEST(fields_that_agree_may_overlap)
{
	struct cmf_filter filter = parsed(JOB, "0:u8=0x10/0xf0");
	struct cmf_filter whole = parsed(JOB, "0:be16=0x1234");

	ck_assert_int_eq(cmf_parse_field(&filter, JOB, "0:u8=2/0x0f", NULL), 0);
	ck_assert_int_eq(cmf_parse_field(&filter, JOB, "0:hex=1234", NULL), 0);
	ck_assert_mem_eq(&filter, &whole, sizeof(filter));
}

TEST(an_error_is_one_printable_line)
{
	char text[1000] = "0:str=\033[2J\n", error[CMF_ERROR_SIZE];
	struct cmf_filter filter = {};

	memset(text + strlen(text), '\t', 900);
	ck_assert_int_eq(cmf_parse_field(&filter, PORT, text, error), -ERANGE);
	ck_assert_ptr_nonnull(strstr(error, "0:str=\\x1b[2J\\x0a\\x09"));
	ck_assert_ptr_nonnull(strstr(error, "closing zero"));
}

TEST(usual_fields_are_written_back_as_typed)
{
	static const char *const rows[] = {
		"0:be32=17", "2:le16=1", "3:u8=2/0x03", "8:str=db", "0:str=rank1", "0:hex=f6ab0e18",
		"0:be32=0", "4:le32=65", "8:be64=100000", "0:hex=0102/0f0f", "55:u8=1",
	};

	for (size_t i = 0; i < ROWS(rows); i++) {
		struct cmf_filter filter = parsed(PORT, rows[i]);
		char text[CMF_FIELD_SIZE];
		size_t offset = 0;

		ck_assert_int_eq(cmf_format_field(&filter, PORT, &offset, text), 1);
		ck_assert_str_eq(text, rows[i]);
		ck_assert_int_eq(cmf_format_field(&filter, PORT, &offset, text), 0);
	}
}

/* Letters, zeroes and whole bytes are common, so that every type is written. */
static struct cmf_filter random_filter(uint64_t service, unsigned int *seed)
{
	int gaps = rand_r(seed) % 4 * 15, partial = rand_r(seed) % 2 * 20;
	struct cmf_filter filter = {};

	for (size_t i = cmf_data_offset(service); i < CMF_MATCH_SIZE; i++) {
		const uint8_t values[] = { 0, 'a' + rand_r(seed) % 26, 'Z', rand_r(seed) };

		if (rand_r(seed) % 100 < gaps)
			continue;
		filter.mask[i] = rand_r(seed) % 100 < partial ? rand_r(seed) : 0xff;
		filter.value[i] = values[rand_r(seed) % ROWS(values)] & filter.mask[i];
	}
	return filter;
}

TEST(random_filters_survive_writing_and_reading)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:=/";
	unsigned int seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t service = round % 2 ? PORT : JOB;
		struct cmf_filter filter = random_filter(service, &seed), again = {};
		char text[CMF_FIELD_SIZE];
		size_t offset = 0;

		while (cmf_format_field(&filter, service, &offset, text))
			if (text[strspn(text, plain)] ||
			    cmf_parse_field(&again, service, text, NULL))
				ck_abort_msg("round %d wrote %s", round, text);
		ck_assert_msg(!memcmp(&filter, &again, sizeof(filter)), "round %d", round);
	}
}

TEST(addresses_are_read_as_typed)
{
	static const struct {
		const char *text, *written;
		unsigned int bits;
	} rows[] = {
		{ "192.0.2.1", "192.0.2.1", 32 },
		{ "192.000.002.010/024", "192.0.2.10", 24 },
		{ " 192.0.2.1 ", "192.0.2.1", 32 },
		{ "\ufeff192.0.2.0/24\u00a0\r", "192.0.2.0", 24 },
		{ "\u2018fe80::1%lo\u2019", "fe80::1%1", 128 },
		{ "2001:DB8:0::0001", "2001:db8::1", 128 },
		{ "[2001:db8::]/32", "2001:db8::", 32 },
		{ "[fe80::1%7]", "fe80::1%7", 128 },
		{ "fe80::1%lo/10", "fe80::1%1", 10 },
		{ "::/0", "::", 0 },
		{ "::ffff:192.0.2.1", "192.0.2.1", 32 },
		{ "[0:0:0:0:0:FFFF:c000:200]/120", "192.0.2.0", 24 },
		{ "::ffff:0:0/96", "0.0.0.0", 0 },
	};

	for (size_t i = 0; i < ROWS(rows); i++) {
		struct cmf_address address;
		char text[CMF_ADDRESS_SIZE];
		unsigned int bits;

		ck_assert_msg(!cmf_parse_address(&address, &bits, rows[i].text), "%s",
			      rows[i].text);
		ck_assert_str_eq(cmf_format_address(&address, text), rows[i].written);
		ck_assert_uint_eq(bits, rows[i].bits);
	}
}

TEST(bad_addresses_are_refused)
{
	static const char *const malformed[] = {
		"", "10.1", "192.0.2.256", "192.0.2.1.5", "192.0.2.", "192.0.2.1:7471",
		"[::1", "::g", "[::1]:7471", "192.0.2.0/24", "10.1\u00a0",
	};
	struct cmf_address address;
	unsigned int bits;

	for (size_t i = 0; i < ROWS(malformed); i++)
		ck_assert_msg(cmf_lookup_host(&address, malformed[i]) == -EINVAL, "%s",
			      malformed[i]);
	ck_assert_int_eq(cmf_parse_address(&address, &bits, "192.0.2.0/33"), -ERANGE);
	ck_assert_int_eq(cmf_parse_address(&address, &bits, "::/129"), -ERANGE);
	ck_assert_int_eq(cmf_parse_address(&address, &bits, "::ffff:192.0.2.0/24"), -ERANGE);
	ck_assert_int_eq(cmf_parse_address(&address, &bits, "fe80::1%no-such-link"), -ENODEV);
}

TEST(socket_addresses_keep_port_and_scope)
{
	static const char *const rows[][2] = {
		{ "192.0.2.1", "192.0.2.1:257" },
		{ "fe80::1%3", "[fe80::1%3]:257" },
	};

	for (size_t i = 0; i < ROWS(rows); i++) {
		struct sockaddr_storage storage;
		struct cmf_address address, again;
		char text[CMF_ADDRESS_SIZE];

		ck_assert_int_eq(cmf_lookup_host(&address, rows[i][0]), 0);
		address.port = 0x0101;
		ck_assert_int_eq(cmf_address_to_sockaddr(&address, &storage), 0);
		ck_assert_int_eq(cmf_address_from_sockaddr(&again, (struct sockaddr *)&storage), 0);
		ck_assert_str_eq(cmf_format_address(&again, text), rows[i][1]);
	}
}

TEST(a_mapped_address_is_ipv4_from_any_source)
{
	struct cmf_address mapped = {
		.family = AF_INET6, .port = 0x0101, .bytes = { [10] = 0xff, 0xff, 192, 0, 2, 1 }
	}, plain;
	struct cmf_filter one = {}, other = {};
	struct sockaddr_storage storage;
	char text[CMF_ADDRESS_SIZE];

	ck_assert_int_eq(cmf_address_to_sockaddr(&mapped, &storage), 0);
	ck_assert_int_eq(cmf_address_from_sockaddr(&plain, (struct sockaddr *)&storage), 0);
	ck_assert_str_eq(cmf_format_address(&plain, text), "192.0.2.1:257");
	ck_assert_int_eq(cmf_filter_add_address(&one, CMF_SIDE_LOCAL, &mapped, 120), 0);
	ck_assert_int_eq(cmf_filter_add_address(&other, CMF_SIDE_LOCAL, &plain, 24), 0);
	ck_assert_mem_eq(&one, &other, sizeof(one));
}

TEST(port_0_is_not_a_port)
{
	ck_assert_uint_eq(cmf_data_offset(cmf_port_service(0)), 0);
	ck_assert_uint_eq(cmf_data_offset(cmf_udp_service(0)), 0);
	ck_assert_uint_eq(cmf_data_offset(cmf_port_service(1)), CMF_IP_HEADER_SIZE);
	ck_assert_uint_eq(cmf_data_offset(cmf_udp_service(UINT16_MAX)), CMF_IP_HEADER_SIZE);
	ck_assert_uint_eq(cmf_data_offset(cmf_udp_service(UINT16_MAX) + 1), 0);
}

TEST(a_network_takes_its_place_in_the_header)
{
	const struct cmf_ip_header value = {
		.ip_version = 0x40, .source = { [12] = 192, 0, 2, 128 }
	};
	const struct cmf_ip_header mask = {
		.ip_version = 0xf0, .source = { [12] = 0xff, 0xff, 0xff, 0x80 }
	};
	struct cmf_filter filter = {};
	struct cmf_address address;
	char text[CMF_ADDRESS_SIZE];
	unsigned int bits;

	ck_assert_int_eq(cmf_filter_get_address(&filter, CMF_SIDE_PEER, &address, &bits), -ENOENT);
	ck_assert_int_eq(cmf_parse_address(&address, &bits, "192.0.2.200/25"), 0);
	ck_assert_int_eq(cmf_filter_add_address(&filter, CMF_SIDE_PEER, &address, bits), 0);
	ck_assert_mem_eq(filter.value, &value, sizeof(value));
	ck_assert_mem_eq(filter.mask, &mask, sizeof(mask));

	ck_assert_int_eq(cmf_filter_get_address(&filter, CMF_SIDE_PEER, &address, &bits), 0);
	ck_assert_str_eq(cmf_format_address(&address, text), "192.0.2.128");
	ck_assert_uint_eq(bits, 25);

	ck_assert_int_eq(cmf_parse_address(&address, &bits, "2001:db8::1"), 0);
	ck_assert_int_eq(cmf_filter_add_address(&filter, CMF_SIDE_LOCAL, &address, bits), -EEXIST);
}

TEST(every_event_and_cause_has_a_name)
{
	for (unsigned int type = CMF_EVENT_RESOLVED; type <= CMF_EVENT_ADDRESS_CHANGED; type++)
		ck_assert_str_ne(cmf_event_name(type), "unknown");
	for (unsigned int cause = CMF_CAUSE_NO_MATCH; cause <= CMF_CAUSE_WRONG_GID; cause++)
		ck_assert_str_ne(cmf_cause_name(cause), "unknown");
	ck_assert_str_eq(cmf_reason_name(CMF_REASON_NO_LISTENER), "no listener");
	ck_assert_str_eq(cmf_reason_name(UINT16_MAX), "unknown");
}
