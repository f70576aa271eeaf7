package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

// Input is the `kafka` input.
var Input = component.DeclareInput(component.InputType{
	Name:   "kafka",
	Help:   "Consumes topics as a member of a group, and commits the offsets of what is in the journal.",
	Parser: "json",
	Relays: true,
}, newInput)

type inputOptions struct {
	clusterOptions
	Topics         []string      `key:"topics" required:"true" help:"The topics to read."`
	Group          string        `key:"group" required:"true" help:"The consumer group. Inputs with the same one share the partitions."`
	Start          string        `key:"start" default:"beginning" oneof:"beginning,end" help:"Where to start in a partition for which the group has no offset."`
	SessionTimeout time.Duration `key:"session_timeout" default:"15s" min:"300ms" help:"How long after a member dies its partitions go to others. Brokers usually demand 6s or more."`
	FetchSize      option.Size   `key:"fetch_size" default:"1MiB" min:"1KiB" max:"64MiB" help:"Most compressed bytes in one fetch. A larger batch still arrives, alone."`
	MaxFetches     int           `key:"max_fetches" default:"8" min:"1" help:"Most fetches under way or waiting to be read, each from a different broker."`
	MaxBatchSize   option.Size   `key:"max_batch_size" default:"64MiB" min:"1MiB" max:"1GiB" help:"Most bytes that a producer's batch may decompress to. A larger one stops its partition."`
}

func (o *inputOptions) Uses() []transport.Use { return o.uses(o.Topics...) }

const (
	connectTimeout = 10 * time.Second
	commitInterval = time.Second
	// fetchWait is how long an idle broker may keep one of max_fetches.
	fetchWait = 250 * time.Millisecond
	// leaveTimeout bounds the last commit and the goodbye to the group.
	leaveTimeout = 3 * time.Second
)

type input struct {
	*inputOptions
	env    component.InputEnv
	client []kgo.Opt
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	client, err := o.clientOptions(connectTimeout)
	for _, topic := range o.Topics {
		err = errors.Join(err, option.At("topics", checkTopic([]byte(topic))))
	}
	if o.Group == "" {
		err = errors.Join(err, option.At("group", errors.New("is empty; give the group a name")))
	}
	start := kgo.NewOffset().AtStart()
	if o.Start == "end" {
		start = start.AtEnd()
	}
	return &input{o, env, append(client,
		kgo.ConsumeTopics(o.Topics...), kgo.ConsumerGroup(o.Group), kgo.ConsumeStartOffset(start),
		kgo.SessionTimeout(o.SessionTimeout), kgo.HeartbeatInterval(min(o.SessionTimeout/3, time.Second)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(fetchWait),
		kgo.FetchMaxBytes(int32(o.FetchSize)), kgo.FetchMaxPartitionBytes(int32(o.FetchSize)),
		kgo.MaxConcurrentFetches(o.MaxFetches), kgo.KeepControlRecords(),
		// A group takes the first of these that all its members know.
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.StickyBalancer(), kgo.RangeBalancer(), kgo.RoundRobinBalancer()),
		// Only receipts mark offsets, and partitions move only between polls.
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(commitInterval), kgo.BlockRebalanceOnPoll(),
	)}, err
}

// Open has nothing to do: a cluster that is down is waited for.
func (*input) Open() error  { return nil }
func (*input) Close() error { return nil }

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	var young sync.Map
	for {
		history := &topicHistory{report: in.env.Report, young: &young, current: map[string]topicID{}, gone: map[string]bool{}}
		recreated, err := in.runClient(ctx, intake, history)
		if err != nil || !recreated || ctx.Err() != nil {
			return err
		}
	}
}

// runClient joins the group, and reads until the input stops or one of its topics
// is made again. Then it commits what it has stored, and leaves the group.
func (in *input) runClient(ctx context.Context, intake component.Intake, history *topicHistory) (recreated bool, err error) {
	life, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	c := &consumer{
		history: history, checkNow: async.NewSignal(),
		intake: intake, report: in.env.Report, builder: in.env.Records.NewBuilder(""), reached: offsets{},
	}
	c.budget, err = newBudget(in.inputOptions)
	if err != nil {
		return false, err
	}
	c.client, err = kgo.NewClient(append([]kgo.Opt{
		kgo.WithContext(kgo.PreCommitFnContext(life, labelOffsets)),
		kgo.OnPartitionsRevoked(c.handOver), kgo.OnPartitionsLost(c.awaitReceipts),
		kgo.OnOffsetsFetched(history.inspect), kgo.AdjustFetchOffsetsFn(history.adjust),
		kgo.AutoCommitCallback(c.committed), kgo.WithDecompressor(c.budget), kgo.WithHooks(c.budget),
	}, in.client...)...)
	if err != nil {
		return false, err
	}
	polling, stopPolling := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		recreated = c.watch(polling, in.Topics)
		stopPolling()
	})
	c.consume(ctx, polling)
	stopPolling()
	watcher.Wait()
	c.receipts.Wait()
	defer time.AfterFunc(leaveTimeout, abort).Stop()
	c.client.CloseAllowingRebalance() // calls handOver
	return recreated, nil
}
