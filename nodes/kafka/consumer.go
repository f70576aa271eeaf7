package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
)

// watchInterval is how often the cluster and its topics are checked on.
const watchInterval = 5 * time.Second

// offsets are, by topic and partition, where reading goes on.
type offsets = map[string]map[int32]kgo.EpochOffset

// A consumer is one client of a running input, and one member of its group.
type consumer struct {
	history *topicHistory
	// checkNow asks watch not to wait for its next round.
	checkNow async.Signal

	client *kgo.Client
	budget *budget
	intake component.Intake
	report *observe.Reporter

	builder *component.Builder
	ids     identifier
	// reached holds what may be committed once the builder's batch is stored.
	reached  offsets
	receipts component.Receipts
}

// consume reads until polling ends or the node stops taking events. What it has
// polled is submitted under ctx, which lasts longer.
func (c *consumer) consume(ctx, polling context.Context) {
	for {
		fetches := c.client.PollFetches(polling)
		if polling.Err() != nil {
			return
		}
		c.budget.renew(c.client)
		fetches.EachError(c.fetchFailed)
		for _, fetch := range fetches {
			for _, topic := range fetch.Topics {
				c.history.fetched(topic.Topic, topic.TopicID)
				for _, partition := range topic.Partitions {
					if c.add(ctx, topic.TopicID, partition.Records) != nil {
						return
					}
				}
			}
		}
		if c.submit(ctx) != nil {
			return
		}
		c.client.AllowRebalance()
	}
}

// add turns one partition's records into events.
func (c *consumer) add(ctx context.Context, topic topicID, records []*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	c.builder.SetSource(fmt.Sprintf("kafka://%s/%d", records[0].Topic, records[0].Partition))
	for _, r := range records {
		// A transaction's marker is no event, but its offset is committed. Otherwise
		// the group would seem to lag for ever.
		if !r.Attrs.IsControl() {
			c.builder.Add(c.ids.id(topic, r), r.Value)
		}
		if c.builder.Full() {
			c.reach(r)
			if err := c.submit(ctx); err != nil {
				return err
			}
		}
	}
	c.reach(records[len(records)-1])
	return nil
}

func (c *consumer) reach(r *kgo.Record) {
	if c.reached[r.Topic] == nil {
		c.reached[r.Topic] = map[int32]kgo.EpochOffset{}
	}
	c.reached[r.Topic][r.Partition] = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
}

func (c *consumer) submit(ctx context.Context) error {
	if len(c.reached) == 0 {
		return nil
	}
	reached := c.reached
	c.reached = offsets{}
	return c.receipts.Submit(ctx, c.intake, c.builder.Take(), func() { c.client.MarkCommitOffsets(reached) })
}

// awaitReceipts keeps a late receipt from marking a partition that has moved.
func (c *consumer) awaitReceipts(context.Context, *kgo.Client, map[string][]int32) { c.receipts.Wait() }

// handOver commits all that was read, so that the next owner repeats nothing.
func (c *consumer) handOver(ctx context.Context, client *kgo.Client, _ map[string][]int32) {
	c.receipts.Wait()
	c.commitFailed(client.CommitMarkedOffsets(ctx))
}

func (c *consumer) committed(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
	if err != nil {
		c.commitFailed(err)
		return
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			c.commitFailed(kerr.ErrorForCode(partition.ErrorCode))
		}
	}
}

func (c *consumer) commitFailed(err error) {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, kerr.RebalanceInProgress) {
		c.report.CountAndWarn("commit_failures", "could not commit offsets, so some records may be read again", "cause", err.Error())
	}
}

func (c *consumer) fetchFailed(topic string, partition int32, err error) {
	if errors.Is(err, errOverBudget) {
		return
	}
	if isMissing(err) { // watch finds out why, and reports it
		c.checkNow.Raise()
	}
	c.report.Counter("fetch_failures").Add(1)
	if _, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](err); tooLarge {
		c.report.Broken(fmt.Sprintf("partition %d of %s", partition, topic), err, "raise `max_batch_size`")
	} else if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
		c.report.Warn("the cluster lost records that it had served", "cause", err.Error())
	} else if topic == "" {
		c.report.Warn("cannot take part in the consumer group", "cause", err.Error())
	} else {
		c.report.Warn("cannot read a partition", "topic", topic, "partition", partition, "cause", err.Error())
	}
}

// watch reports a cluster that cannot be reached and topics that are missing,
// which to a consumer look like a quiet day. It returns true when it finds that a
// topic was made again, and false when ctx ends.
func (c *consumer) watch(ctx context.Context, topics []string) (recreated bool) {
	const subject = "Kafka"
	for {
		recreated, err := c.check(ctx, topics)
		switch {
		case ctx.Err() != nil:
			return false
		case recreated:
			return true
		case err != nil:
			c.report.Broken(subject, err, "check `brokers`, `topics` and the credentials; reading resumes by itself")
		default:
			if _, was := c.report.Troubles()[subject]; was {
				c.client.ForceMetadataRefresh()
			}
			c.report.Healed(subject)
		}
		select {
		case <-ctx.Done():
		case <-time.After(watchInterval):
		case <-c.checkNow:
			async.Sleep(ctx, fetchWait) // every failed fetch asks
		}
	}
}

// check returns the first reason why the cluster or a topic cannot be read.
func (c *consumer) check(ctx context.Context, topics []string) (recreated bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	states, err := checkCluster(ctx, c.client, topics)
	for _, topic := range topics {
		state, described := states[topic]
		switch {
		case !described:
		case state.err == nil:
			recreated = c.history.exists(topic, state.id) || recreated
		default:
			if isMissing(state.err) {
				c.history.missing(topic)
			}
			err = cmp.Or(err, topicError(topic, state.err))
		}
	}
	return recreated, err
}
