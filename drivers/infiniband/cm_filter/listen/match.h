/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The match table: finds the best of many masked values for a key.
 *
 * It has no locks. The caller serialises all changes, and also keeps look-ups out
 * during cmf_match_insert() and cmf_match_remove(), which are quick. The slow parts,
 * cmf_match_prepare() and cmf_match_release(), can run beside look-ups.
 */
#ifndef CMF_MATCH_H
#define CMF_MATCH_H

#include <linux/bitmap.h>
#include <linux/list.h>
#include <linux/rhashtable-types.h>
#include <rdma/ib_cm_filter.h>

#define CMF_KEY_SIZE (CMF_MATCH_SIZE + 3 * sizeof(u32))
#define CMF_KEY_BITS (CMF_KEY_SIZE * BITS_PER_BYTE)

/* A request, a filter's value or a filter's mask. */
struct cmf_key {
	union {
		struct {
			u8 data[CMF_MATCH_SIZE];
			/* The key of a struct cmf_device_name. */
			u32 device;
			u32 interface;
			u32 port_num;
		};
		u8 bytes[CMF_KEY_SIZE];
		DECLARE_BITMAP(bits, CMF_KEY_BITS);
	};
};

struct cmf_match_group;

struct cmf_match_entry {
	struct cmf_key value;
	struct rhash_head hash_node;
	struct list_head group_node;
	struct cmf_match_group *group;
};

struct cmf_match_table {
	/* One group for each distinct mask, in order of precedence. */
	struct list_head groups;
	/* The application's bits, which outrank all the others. */
	struct cmf_key what;
	unsigned int nr_groups;
	unsigned int nr_entries;
};

/* Orders two keys by the bits that @mask selects. */
static inline int cmf_key_compare(const struct cmf_key *a, const struct cmf_key *b,
				  const struct cmf_key *mask)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(mask->bits); i++) {
		unsigned long left = a->bits[i] & mask->bits[i];
		unsigned long right = b->bits[i] & mask->bits[i];

		if (left != right)
			return left < right ? -1 : 1;
	}
	return 0;
}

void cmf_match_init(struct cmf_match_table *table, unsigned int what_offset);
int cmf_match_prepare(struct cmf_match_table *table, struct cmf_match_entry *entry,
		      const struct cmf_key *mask, struct cmf_match_entry **other);
int cmf_match_insert(struct cmf_match_table *table, struct cmf_match_entry *entry);
void cmf_match_remove(struct cmf_match_table *table, struct cmf_match_entry *entry);
void cmf_match_release(struct cmf_match_entry *entry);
struct cmf_match_entry *cmf_match_lookup(struct cmf_match_table *table,
					 const struct cmf_key *key);
struct cmf_match_entry *cmf_match_wider(struct cmf_match_table *table, const struct cmf_key *key,
					const struct cmf_match_entry *entry);
const struct cmf_key *cmf_match_mask(const struct cmf_match_entry *entry);

#endif /* CMF_MATCH_H */
