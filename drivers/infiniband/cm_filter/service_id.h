/* SPDX-License-Identifier: GPL-2.0 */
/* What a service ID's value says about it. */
#ifndef CMF_SERVICE_ID_H
#define CMF_SERVICE_ID_H

#include <linux/kernel.h>
#include <rdma/ib_cm_filter.h>

static inline u16 cmf_service_id_port(u64 service_id)
{
	return service_id & U16_MAX;
}

static inline bool cmf_service_id_in_port_space(u64 service_id, u64 base)
{
	return service_id > base && service_id <= base + U16_MAX;
}

static inline bool cmf_service_id_is_datagram(u64 service_id)
{
	return cmf_service_id_in_port_space(service_id, CMF_SERVICE_UDP);
}

static inline bool cmf_service_id_is_port(u64 service_id)
{
	return cmf_service_id_in_port_space(service_id, CMF_SERVICE_TCP) ||
	       cmf_service_id_is_datagram(service_id);
}

static inline bool cmf_service_id_is_job(u64 service_id)
{
	return upper_32_bits(service_id) == upper_32_bits(CMF_SERVICE_JOB);
}

/* Where the application's bytes start in a request. */
static inline unsigned int cmf_service_id_data_offset(u64 service_id)
{
	return cmf_service_id_is_port(service_id) ? CMF_IP_HEADER_SIZE : 0;
}

#endif /* CMF_SERVICE_ID_H */
