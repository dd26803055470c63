/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_ROTA_H
#define CMF_ROTA_H

#include <linux/wait.h>

struct cmf_rota;

/* A sharer's place in its queue's rota. Under the rota's lock. */
struct cmf_turn {
	struct cmf_rota *rota;
	wait_queue_head_t *wait;
	struct list_head node;
	enum { CMF_TURN_BUSY, CMF_TURN_IDLE, CMF_TURN_CALLED } state;
	unsigned long called_at;
};

struct cmf_rota *cmf_rota_create(const unsigned int *waiting);
void cmf_rota_destroy(struct cmf_rota *rota);
void cmf_rota_join(struct cmf_rota *rota, struct cmf_turn *turn, wait_queue_head_t *wait);
void cmf_rota_announce(struct cmf_rota *rota);

bool cmf_turn_has_come(struct cmf_turn *turn);
void cmf_turn_stand_down(struct cmf_turn *turn);
void cmf_turn_leave(struct cmf_turn *turn);

#endif /* CMF_ROTA_H */
