/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PARAMS_H
#define CMF_PARAMS_H

unsigned long cmf_deadline(void);
unsigned long cmf_deadline_within(unsigned int seconds);
unsigned int cmf_max_waiting(void);
unsigned int cmf_max_lingering(void);

#endif /* CMF_PARAMS_H */
