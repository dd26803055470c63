/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_INCOMING_H
#define CMF_INCOMING_H

#include "dispatch.h"

int cmf_incoming_init(void);
void cmf_incoming_exit(void);
struct cmf_incoming *cmf_incoming_create(struct cmf_dispatcher *dispatcher);
void cmf_incoming_remember(struct cmf_incoming *in, const struct cmf_end_args *reject);
int cmf_incoming_accept(struct cmf_incoming *in, const struct cmf_message *reply);
int cmf_incoming_reject(struct cmf_incoming *in, const struct cmf_end_args *args);
void cmf_incoming_put_back(struct cmf_incoming *in);
void cmf_incoming_close(struct cmf_incoming *in);
struct cmf_incoming *cmf_incoming_read(const struct cmf_device *device, u64 service_id,
				       struct ib_cm_id *id, const struct ib_cm_event *event,
				       enum cmf_cause *cause);
int cmf_incoming_arrive(struct cmf_dispatcher *dispatcher, struct cmf_incoming *in,
			enum cmf_cause cause, struct ib_cm_id *id, const struct ib_cm_event *event);

#endif /* CMF_INCOMING_H */
