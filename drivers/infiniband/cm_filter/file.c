// SPDX-License-Identifier: GPL-2.0
/* The character device, and the descriptors that come from it. */
#include <linux/anon_inodes.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "address.h"
#include "file.h"
#include "outgoing.h"

static struct cmf_endpoint *endpoint_create(void)
{
	struct cmf_endpoint *endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL_ACCOUNT);

	if (endpoint)
		init_waitqueue_head(&endpoint->wait);
	return endpoint;
}

void cmf_endpoint_publish(struct cmf_endpoint *endpoint, enum cmf_kind kind)
{
	/* Pairs with cmf_endpoint_kind(). */
	smp_store_release(&endpoint->kind, kind);
	/* A poller that was woken earlier found nothing yet. */
	if (wq_has_sleeper(&endpoint->wait))
		wake_up_interruptible(&endpoint->wait);
}

__poll_t cmf_endpoint_poll(struct cmf_endpoint *endpoint)
{
	u32 device;

	switch (cmf_endpoint_kind(endpoint)) {
	case CMF_LISTENER:
		if (cmf_listener_has_request(endpoint->listener) ||
		    cmf_listener_next_removal(endpoint->listener, &device))
			return EPOLLIN | EPOLLRDNORM;
		return 0;
	case CMF_INCOMING:
	case CMF_OUTGOING:
		return cmf_conn_poll(endpoint->conn);
	default:
		return 0;
	}
}

static __poll_t cmf_poll(struct file *file, poll_table *table)
{
	struct cmf_endpoint *endpoint = file->private_data;

	poll_wait(file, &endpoint->wait, table);
	/* Pairs with wq_has_sleeper() in cmf_endpoint_publish(). */
	smp_mb();
	return cmf_endpoint_poll(endpoint);
}

static int cmf_open(struct inode *inode, struct file *file)
{
	file->private_data = endpoint_create();
	return file->private_data ? stream_open(inode, file) : -ENOMEM;
}

static int cmf_release(struct inode *inode, struct file *file)
{
	struct cmf_endpoint *endpoint = file->private_data;

	switch (endpoint->kind) {
	case CMF_LISTENER:
	case CMF_HOLDER:
		cmf_listener_destroy(endpoint->listener);
		break;
	case CMF_INCOMING:
		cmf_incoming_close(cmf_to_incoming(endpoint->conn));
		break;
	case CMF_OUTGOING:
		cmf_outgoing_close(endpoint->conn);
		break;
	default:
		break;
	}
	kfree(endpoint);
	return 0;
}

static void show_listener(struct seq_file *out, const struct cmf_listener *listener)
{
	const struct cmf_queue *queue = listener->member.queue;

	seq_printf(out, "cmf_service_id:\t0x%016llx\n", listener->service->id);
	seq_printf(out, "cmf_member:\t%u\n", listener->member.number);
	seq_printf(out, "cmf_queue:\t%llu\n", queue->number);
	seq_printf(out, "cmf_waiting:\t%u\n", READ_ONCE(queue->waiting));
	seq_printf(out, "cmf_backlog:\t%u\n", READ_ONCE(queue->backlog));
}

static void show_address(struct seq_file *out, const char *name, const struct cmf_address *address)
{
	union cmf_sockaddr sockaddr;

	if (!address->family)
		return;
	cmf_address_to_sockaddr(address, &sockaddr);
	seq_printf(out, "%s:\t%pISpc\n", name, &sockaddr.any);
}

static void show_conn(struct seq_file *out, struct cmf_conn *conn)
{
	static const char * const states[] = {
		[CMF_CONN_RESOLVING] = "resolving",
		[CMF_CONN_RESOLVED] = "resolved",
		[CMF_CONN_REQUESTING] = "requesting",
		[CMF_CONN_BACKING_OFF] = "backing-off",
		[CMF_CONN_REPLIED] = "replied",
		[CMF_CONN_OFFERED] = "offered",
		[CMF_CONN_ACCEPTED] = "accepted",
		[CMF_CONN_ESTABLISHED] = "established",
		[CMF_CONN_DISCONNECTING] = "disconnecting",
		[CMF_CONN_ENDED] = "ended",
	};

	mutex_lock(&conn->lock);
	seq_printf(out, "cmf_service_id:\t0x%016llx\n", conn->route.service_id);
	seq_printf(out, "cmf_state:\t%s\n", states[conn->state]);
	if (conn->route.port_num) {
		seq_printf(out, "cmf_device:\t%u\n", conn->route.device);
		show_address(out, "cmf_local", &conn->route.local);
		show_address(out, "cmf_peer", &conn->route.peer);
		seq_printf(out, "cmf_local_comm_id:\t0x%08x\n", conn->local_comm_id);
		seq_printf(out, "cmf_peer_comm_id:\t0x%08x\n", conn->peer_comm_id);
	}
	mutex_unlock(&conn->lock);
}

static void cmf_show_fdinfo(struct seq_file *out, struct file *file)
{
	static const char * const kinds[] = {
		[CMF_BLANK] = "blank",
		[CMF_FORMING] = "blank",
		[CMF_LISTENER] = "listener",
		[CMF_HOLDER] = "holder",
		[CMF_INCOMING] = "incoming",
		[CMF_OUTGOING] = "outgoing",
	};
	struct cmf_endpoint *endpoint = file->private_data;
	enum cmf_kind kind = cmf_endpoint_kind(endpoint);

	seq_printf(out, "cmf_kind:\t%s\n", kinds[kind]);
	if (kind == CMF_LISTENER || kind == CMF_HOLDER)
		show_listener(out, endpoint->listener);
	else if (kind == CMF_INCOMING || kind == CMF_OUTGOING)
		show_conn(out, endpoint->conn);
}

static const struct file_operations cmf_fops = {
	.owner = THIS_MODULE,
	.open = cmf_open,
	.release = cmf_release,
	.poll = cmf_poll,
	.unlocked_ioctl = cmf_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = cmf_show_fdinfo,
};

/* A blank endpoint for a request that is about to be taken. */
struct file *cmf_file_create(bool nonblock)
{
	struct cmf_endpoint *endpoint = endpoint_create();
	struct file *file;

	if (!endpoint)
		return ERR_PTR(-ENOMEM);

	file = anon_inode_getfile("[cm_filter]", &cmf_fops, endpoint,
				  O_RDWR | (nonblock ? O_NONBLOCK : 0));
	if (IS_ERR(file))
		kfree(endpoint);
	return file;
}

static struct miscdevice cmf_miscdevice = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "cm_filter",
	.nodename = "infiniband/cm_filter",
	.mode = 0666,
	.fops = &cmf_fops,
};

int cmf_file_init(void)
{
	return misc_register(&cmf_miscdevice);
}

void cmf_file_exit(void)
{
	misc_deregister(&cmf_miscdevice);
}
