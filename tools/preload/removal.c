// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Ids whose connection a removal has ended. They must be told now, and only once. rdma_cm would
 * tell a client, but its turn can come after ib_uverbs', which waits for the program.
 */
#include "id.h"

static const struct id_ops removed_ops = { .otherwise = -ENXIO };

/*
 * Moves rdma_cm's half of an id to a file that nobody reads, which becomes the id's own.
 * Destroying that half instead would let rdma_cm give its handle to another id.
 */
static int silence(struct id *id)
{
	int old, ret = hidden_set(&id->file, open_rdma_cm(id->channel->path));

	if (ret)
		return ret;
	old = open_wrapped_file(id->channel);
	ret = old < 0 ? old : ucma_migrate(hidden_fd(&id->file), old, id->handle);
	if (old >= 0)
		libc(close)(old);
	if (ret < 0) {
		hidden_close(&id->file);
		return ret;
	}
	id->events_reported += ret;
	id->device_handle = NO_HANDLE;
	return 0;
}

int removal_report(struct id *id, struct event *to)
{
	id_close_file(id);
	/* rdma_cm has let go of it too, and has queued its own event. */
	if (id->handle == id->device_handle && silence(id) == -ENXIO)
		return -EAGAIN;
	id->ops = &removed_ops;
	to->type = RDMA_CM_EVENT_DEVICE_REMOVAL;
	return 0;
}

/* For an event that rdma_cm has counted. One comes if there was no descriptor for silence(). */
bool removal_hides_event(struct id *id)
{
	if (id->ops != &removed_ops)
		return false;
	id->events_reported--;
	return true;
}
