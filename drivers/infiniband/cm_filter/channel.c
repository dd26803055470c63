// SPDX-License-Identifier: GPL-2.0
/*
 * An event channel of rdma_cm that our listeners and connections can join, with all events in one
 * order. epoll could wait for them, but knows only which file was first, not which event.
 *
 * Our events have stamps, and stay with their sources. rdma_cm's are stamped here, as they wake
 * its file.
 */
#include <linux/device.h>
#include <linux/file.h>

#include "compat.h"
#include "listen/listen.h"

#define MAX_RUNS 128

/* Events of rdma_cm that have none of ours between them. */
struct run {
	u32 stamp;
	u32 count;
};

/* References: its descriptor's, and each source's. */
struct cmf_channel {
	struct kref ref;
	wait_queue_head_t wait;

	/* These four last as long as the descriptor. */
	struct file *rdma_cm;
	wait_queue_head_t *rdma_cm_wait;
	wait_queue_entry_t hook;
	poll_table table;

	/* Protects the next two, and keeps its sources and the woken ones from being destroyed. */
	struct mutex lock;
	/* The sources that had an event when last looked at, by its stamp. */
	struct rb_root ready;
	/* A source has been closed, and nobody was told yet. Its events will never come. */
	bool has_lost;

	/* Protects all below. It nests in the locks of wait queues. */
	spinlock_t woken_lock;
	struct list_head woken;
	bool woken_since_run;
	/* A ring of rdma_cm's unread events. When it is full, the last run takes in all others. */
	unsigned int first_run;
	unsigned int nr_runs;
	struct run runs[MAX_RUNS];
};

struct cmf_source {
	struct cmf_channel *channel;
	/* One of these two. */
	struct cmf_member *listener;
	struct cmf_conn *conn;
	u64 cookie;
	u32 events;
	u32 attached_at;
	wait_queue_head_t *wait;
	wait_queue_entry_t hook;

	struct list_head woken_node;
	struct rb_node ready_node;
	u32 stamp;
};

#define to_source(node) rb_entry_safe(node, struct cmf_source, ready_node)

static bool is_before(u32 stamp, u32 other)
{
	return (s32)(stamp - other) < 0;
}

static struct run *run_at(struct cmf_channel *channel, unsigned int index)
{
	return &channel->runs[(channel->first_run + index) % MAX_RUNS];
}

static void count_rdma_cm_event(struct cmf_channel *channel)
{
	lockdep_assert_held(&channel->woken_lock);
	if (!channel->nr_runs || (channel->woken_since_run && channel->nr_runs < MAX_RUNS))
		*run_at(channel, channel->nr_runs++) = (struct run){ .stamp = cmf_next_stamp() };
	run_at(channel, channel->nr_runs - 1)->count++;
	channel->woken_since_run = false;
}

static int rdma_cm_woken(wait_queue_entry_t *hook, unsigned int mode, int sync, void *key)
{
	struct cmf_channel *channel = container_of(hook, struct cmf_channel, hook);

	spin_lock(&channel->woken_lock);
	count_rdma_cm_event(channel);
	spin_unlock(&channel->woken_lock);
	cmf_wake_readers(&channel->wait);
	return 0;
}

/*
 * Whether rdma_cm has an event, and if so its stamp. rdma_cm drops the events of an id that is
 * destroyed and moves those of one that migrates, without a word, so the count can be wrong.
 */
static bool rdma_cm_oldest(struct cmf_channel *channel, u32 *stamp)
{
	bool has_event = vfs_poll(channel->rdma_cm, NULL) & EPOLLIN;

	if (!has_event && !READ_ONCE(channel->nr_runs))
		return false;

	spin_lock_irq(&channel->woken_lock);
	if (!has_event)
		channel->nr_runs = 0;
	else if (!channel->nr_runs)
		count_rdma_cm_event(channel);
	*stamp = run_at(channel, 0)->stamp;
	spin_unlock_irq(&channel->woken_lock);
	return has_event;
}

static void uncount_rdma_cm_event(struct cmf_channel *channel)
{
	spin_lock_irq(&channel->woken_lock);
	if (channel->nr_runs && !--run_at(channel, 0)->count) {
		channel->first_run++;
		channel->nr_runs--;
	}
	spin_unlock_irq(&channel->woken_lock);
}

static int source_woken(wait_queue_entry_t *hook, unsigned int mode, int sync, void *key)
{
	struct cmf_source *source = container_of(hook, struct cmf_source, hook);
	struct cmf_channel *channel = source->channel;
	unsigned long flags;

	if (source->conn && !(READ_ONCE(source->conn->events) & source->events))
		return 0;

	spin_lock_irqsave(&channel->woken_lock, flags);
	if (list_empty(&source->woken_node))
		list_add_tail(&source->woken_node, &channel->woken);
	channel->woken_since_run = true;
	spin_unlock_irqrestore(&channel->woken_lock, flags);
	cmf_wake_readers(&channel->wait);
	return 0;
}

static bool source_less(struct rb_node *node, const struct rb_node *other)
{
	return is_before(to_source(node)->stamp,
			 rb_entry(other, struct cmf_source, ready_node)->stamp);
}

static void source_unready(struct cmf_source *source)
{
	if (!RB_EMPTY_NODE(&source->ready_node))
		rb_erase(&source->ready_node, &source->channel->ready);
	RB_CLEAR_NODE(&source->ready_node);
}

/* Puts it where its oldest event belongs. Returns true if it has one, and was there already. */
static bool source_sort(struct cmf_source *source)
{
	u32 stamp;

	if (source->conn ? !cmf_conn_oldest(source->conn, source->events, &stamp) :
			   !cmf_member_oldest(source->listener, &stamp)) {
		source_unready(source);
		return false;
	}

	if (source->attached_at && is_before(stamp, source->attached_at))
		stamp = source->attached_at;
	else
		source->attached_at = 0;
	if (!RB_EMPTY_NODE(&source->ready_node) && stamp == source->stamp)
		return true;

	source_unready(source);
	source->stamp = stamp;
	rb_add(&source->ready_node, &source->channel->ready, source_less);
	return false;
}

/* The source with the oldest event, or NULL. */
static struct cmf_source *first_source(struct cmf_channel *channel)
{
	struct cmf_source *source;
	LIST_HEAD(woken);

	lockdep_assert_held(&channel->lock);
	spin_lock_irq(&channel->woken_lock);
	list_splice_init(&channel->woken, &woken);
	while ((source = list_first_entry_or_null(&woken, struct cmf_source, woken_node))) {
		list_del_init(&source->woken_node);
		spin_unlock_irq(&channel->woken_lock);
		source_sort(source);
		cond_resched();
		spin_lock_irq(&channel->woken_lock);
	}
	spin_unlock_irq(&channel->woken_lock);

	/* Nothing tells us when an event has been read. */
	while ((source = to_source(rb_first(&channel->ready))) && !source_sort(source))
		cond_resched();
	return source;
}

bool cmf_channel_poll(struct cmf_channel *channel, struct file *file, poll_table *table)
{
	bool ready;

	poll_wait(file, &channel->wait, table);
	mutex_lock(&channel->lock);
	/* Ours first, since a sharer counts as idle only once it has looked. */
	ready = first_source(channel) || channel->has_lost ||
		(vfs_poll(channel->rdma_cm, NULL) & EPOLLIN);
	mutex_unlock(&channel->lock);
	return ready;
}

int cmf_channel_wait(struct cmf_channel *channel)
{
	DEFINE_WAIT_FUNC(waiter, woken_wake_function);
	bool ready;

	add_wait_queue(&channel->wait, &waiter);
	while (!(ready = cmf_channel_poll(channel, NULL, NULL)) && !signal_pending(current))
		wait_woken(&waiter, TASK_INTERRUPTIBLE, MAX_SCHEDULE_TIMEOUT);
	remove_wait_queue(&channel->wait, &waiter);
	return ready ? 0 : -ERESTARTSYS;
}

/**
 * cmf_channel_next() - get the oldest event
 * @channel: the channel
 * @event: gets the event. A request, or an event of rdma_cm, stays where it is.
 * @conn: gets a reference to the connection that @event has been read from, if any
 *
 * Return: 0 or -EAGAIN.
 */
int cmf_channel_next(struct cmf_channel *channel, struct cmf_event *event, struct cmf_conn **conn)
{
	struct cmf_source *source;
	int ret = 0;
	u32 stamp;

	*event = (struct cmf_event){ .size = event->size, .type = CMF_EVENT_REQUEST };
	mutex_lock(&channel->lock);
	do {
		source = first_source(channel);
		if (rdma_cm_oldest(channel, &stamp) &&
		    (!source || is_before(stamp, source->stamp))) {
			uncount_rdma_cm_event(channel);
			event->type = CMF_EVENT_RDMA_CM;
			goto unlock;
		}
	} while (source && source->conn &&
		 cmf_conn_read_event(source->conn, source->events, event));

	if (!source) {
		event->type = CMF_EVENT_LOST;
		ret = channel->has_lost ? 0 : -EAGAIN;
		channel->has_lost = false;
		goto unlock;
	}
	event->cookie = source->cookie;
	if (source->conn)
		*conn = cmf_conn_get(source->conn);
unlock:
	mutex_unlock(&channel->lock);
	return ret;
}

ssize_t cmf_channel_write(struct cmf_channel *channel, const char __user *buffer, size_t len)
{
	loff_t position = 0;
	ssize_t ret = channel->rdma_cm->f_op->write(channel->rdma_cm, buffer, len, &position);
	u32 stamp;

	/* The command may have dropped or brought events. */
	rdma_cm_oldest(channel, &stamp);
	return ret;
}

struct file *cmf_channel_file(const struct cmf_channel *channel)
{
	return channel->rdma_cm;
}

static void channel_release(struct kref *ref)
{
	struct cmf_channel *channel = container_of(ref, struct cmf_channel, ref);

	mutex_destroy(&channel->lock);
	kfree(channel);
}

/* @wait is that of @listener or @conn. All three must outlive the source. */
struct cmf_source *cmf_source_create(struct cmf_channel *channel,
				     const struct cmf_attach_args *args, wait_queue_head_t *wait,
				     struct cmf_member *listener, struct cmf_conn *conn)
{
	struct cmf_source *source = kzalloc(sizeof(*source), GFP_KERNEL_ACCOUNT);

	if (!source)
		return ERR_PTR(-ENOMEM);
	kref_get(&channel->ref);
	source->channel = channel;
	source->listener = listener;
	source->conn = conn;
	source->cookie = args->cookie;
	source->events = args->events;
	source->attached_at = cmf_next_stamp();
	source->wait = wait;
	INIT_LIST_HEAD(&source->woken_node);
	RB_CLEAR_NODE(&source->ready_node);
	if (listener)
		WRITE_ONCE(listener->queue->as_rdma_cm, true);

	init_waitqueue_func_entry(&source->hook, source_woken);
	add_wait_queue(wait, &source->hook);
	source_woken(&source->hook, 0, 0, NULL);
	return source;
}

/* Does nothing for NULL. @lost: its descriptor is being closed. */
void cmf_source_destroy(struct cmf_source *source, bool lost)
{
	struct cmf_channel *channel;

	if (!source)
		return;
	channel = source->channel;
	remove_wait_queue(source->wait, &source->hook);

	mutex_lock(&channel->lock);
	spin_lock_irq(&channel->woken_lock);
	list_del(&source->woken_node);
	spin_unlock_irq(&channel->woken_lock);
	source_unready(source);
	channel->has_lost |= lost;
	mutex_unlock(&channel->lock);
	if (lost)
		cmf_wake_readers(&channel->wait);

	kref_put(&channel->ref, channel_release);
	kfree(source);
}

/* Another file might hold this channel in turn, sleep in its poll or free its wait queue. */
static bool is_rdma_cm(const struct file *file, const struct class *misc_class)
{
	struct device *device = class_find_device_by_name((struct class *)misc_class, "rdma_cm");
	const struct inode *inode = file_inode(file);
	bool same = device && S_ISCHR(inode->i_mode) && inode->i_rdev == device->devt;

	put_device(device);
	return same && file->f_op->write && (file->f_mode & FMODE_WRITE);
}

static void hook_rdma_cm(struct file *file, wait_queue_head_t *wait, poll_table *table)
{
	struct cmf_channel *channel = container_of(table, struct cmf_channel, table);

	if (channel->rdma_cm_wait)
		return;
	channel->rdma_cm_wait = wait;
	add_wait_queue(wait, &channel->hook);
}

struct cmf_channel *cmf_channel_create(int rdma_cm_fd, const struct class *misc_class)
{
	struct file *file = fget(rdma_cm_fd);
	struct cmf_channel *channel;

	if (!file)
		return ERR_PTR(-EBADF);
	if (is_rdma_cm(file, misc_class))
		channel = kzalloc(sizeof(*channel), GFP_KERNEL_ACCOUNT) ?: ERR_PTR(-ENOMEM);
	else
		channel = ERR_PTR(-EBADF);
	if (IS_ERR(channel)) {
		fput(file);
		return channel;
	}

	kref_init(&channel->ref);
	init_waitqueue_head(&channel->wait);
	mutex_init(&channel->lock);
	spin_lock_init(&channel->woken_lock);
	INIT_LIST_HEAD(&channel->woken);
	channel->rdma_cm = file;
	init_waitqueue_func_entry(&channel->hook, rdma_cm_woken);
	init_poll_funcptr(&channel->table, hook_rdma_cm);
	vfs_poll(file, &channel->table);
	return channel;
}

/* Its sources may stay, and are never looked at again. */
void cmf_channel_close(struct cmf_channel *channel)
{
	if (channel->rdma_cm_wait)
		remove_wait_queue(channel->rdma_cm_wait, &channel->hook);
	fput(channel->rdma_cm);
	kref_put(&channel->ref, channel_release);
}
