/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_HANDSHAKE_H
#define CMF_HANDSHAKE_H

#include "connection.h"

int cmf_message_check(const struct cmf_message *message, unsigned int room);
int cmf_conn_expect(const struct cmf_conn *conn, unsigned int states);
int cmf_conn_accept(struct cmf_conn *conn, const struct cmf_message *reply);
int cmf_conn_confirm(struct cmf_conn *conn);
int cmf_conn_notify(struct cmf_conn *conn);
int cmf_reject_check(const struct cmf_conn *conn, struct cmf_end_args *args);
int cmf_conn_reject(struct cmf_conn *conn, const struct cmf_end_args *args);
int cmf_conn_disconnect(struct cmf_conn *conn, const struct cmf_end_args *args);

int cmf_conn_handler(struct ib_cm_id *id, const struct ib_cm_event *event);
int cmf_conn_adopt(struct cmf_conn *conn, struct ib_cm_id *id);

#endif /* CMF_HANDSHAKE_H */
