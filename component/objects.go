package component

import (
	"context"
	"io"
	"time"

	"github.com/skidway/skidway/event"
)

// An ObjectStore is a destination that takes many events at once as one named
// object, as S3 does. It takes the place of a Sender.
//
// The node gathers each partition's payloads on disk, for as long as Limits allow.
// It then records the objects' names and content with an fsync, and only then
// calls Put. Whatever fails or crashes after that, Put is called with the same
// objects until it succeeds. So a store in which a second Put replaces the first
// has each journaled event exactly once. The events stay in the journal until then.
//
// An ObjectStore that is an io.Closer is closed after its last Put.
type ObjectStore interface {
	Partitioner
	Limits() ObjectLimits
	// Put stores one object, and returns soon after ctx ends. It is never called
	// twice at once. The error is logged, so it quotes no event and no credential.
	Put(ctx context.Context, o Object) error
}

// ObjectLimits say when the objects that are being gathered are closed. All
// partitions are closed together, when any of them reaches a limit.
type ObjectLimits struct {
	// Size is the bytes of payloads, before any compression by the store.
	Size int64
	// Age is the time since the first event was journaled. It applies only when the
	// journal has nothing more, so a backlog makes full objects.
	Age time.Duration
}

// An Object is the payloads of some events of one partition.
type Object struct {
	Partition string
	// Name is different for each object of a partition, also on other nodes, and
	// begins with the time. It has only letters, digits and hyphens.
	Name   string
	Events int64
	// Earliest and Latest are the range of the events' times, rounded down to the
	// second. Like Name they are the same at each Put, even after a purge.
	Earliest, Latest time.Time
	// Lines is the payloads, each followed by a newline. It is valid during Put.
	Lines *io.SectionReader
}

// DeclareObjectOutput is DeclareOutput for an ObjectStore.
func DeclareObjectOutput[O any](t OutputType, build func(*O, OutputEnv) (ObjectStore, error)) OutputType {
	t = DeclareOutput[O](t, nil)
	t.New = nil
	t.NewStore = func(options any, env OutputEnv) (ObjectStore, error) { return build(options.(*O), env) }
	return t
}

// A Partitioner is a Sender whose destination has parts that can fail by
// themselves, such as indexes or topics. An event is blamed for its failures
// only if other events of its own part succeed.
type Partitioner interface {
	// Partition appends the name of e's part. It is safe for concurrent use.
	Partition(dst []byte, e event.Event) []byte
}
