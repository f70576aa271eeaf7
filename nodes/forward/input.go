package forward

import (
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
)

// Input is the `forward` input.
var Input = component.DeclareInput(component.InputType{
	Name:   "forward",
	Help:   "Receives from another cluster's forward output over HTTP/2, keeping ids and types.",
	Relays: true,
}, newInput)

type inputOptions struct {
	web.Listen
	ReceiveBuffer option.Size `key:"receive_buffer" default:"256KiB" min:"64KiB" max:"3MiB" help:"Most compressed bytes that one sender may have on their way. Raise it for a long, fast link."`
	MaxHistories  int         `key:"max_histories" default:"8" min:"0" help:"Most senders at once whose batches may refer to their earlier ones, which saves bytes. Each takes about 3 MiB here."`
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return web.NewServer(o.Listen, web.Service{
		Serve: receiver{env.Report, semaphore.NewWeighted(int64(o.MaxHistories))}.serve,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 1, MaxReadFrameSize: 16 << 10, // so max_connections bounds memory
			MaxReceiveBufferPerConnection: int(o.ReceiveBuffer), MaxReceiveBufferPerStream: int(o.ReceiveBuffer),
			SendPingTimeout: 30 * time.Second, PingTimeout: 30 * time.Second,
		},
	}, env)
}

type receiver struct {
	report    *observe.Reporter
	histories *semaphore.Weighted
}

// A verdict is a record's answer, which is due once settled gives nil.
type verdict struct {
	answer  byte
	settled <-chan error
}

func (r receiver) serve(x *web.Exchange) error {
	switch {
	case x.Request.ProtoMajor != 2:
		return &web.Failure{Status: http.StatusHTTPVersionNotSupported, Text: "this is a forward input, which needs HTTP/2 all the way"}
	case x.MediaType() != mediaType:
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "this is a forward input, which takes " + mediaType}
	}
	x.Writer.Header().Set("Content-Type", mediaType)
	x.Writer.Header().Set(versionHeader, strconv.Itoa(event.CompactVersion))
	var recall *event.Recall
	if x.Request.Header.Get(historyHeader) == yes && r.histories.TryAcquire(1) {
		recall = new(event.Recall)
		defer r.histories.Release(1)
		defer recall.Forget()
		x.Writer.Header().Set(historyHeader, yes)
	}
	x.Stream(func(s *web.Stream) {
		verdicts := make(chan verdict, mostUnanswered)
		var answering sync.WaitGroup
		answering.Go(func() { answer(s, verdicts) })
		r.read(s, recall, verdicts)
		s.Request.Body.Close() // frees what it has buffered
		close(verdicts)
		answering.Wait()
	})
	return nil
}

func (r receiver) read(s *web.Stream, recall *event.Recall, verdicts chan<- verdict) {
	var length [lengthSize]byte
	for {
		if _, err := io.ReadFull(s.Request.Body, length[:]); err != nil {
			return
		}
		size := binary.BigEndian.Uint32(length[:])
		if size > maxRecord {
			verdicts <- r.refuse(s, tooLarge, event.ErrTooLarge)
			return
		}
		switch settled, err := s.SubmitRecord(int(size), recall); {
		case err == nil:
			verdicts <- verdict{journaled, settled}
		case errors.Is(err, event.ErrMalformed):
			verdicts <- r.refuse(s, malformed, err)
		case errors.Is(err, event.ErrTooLarge):
			verdicts <- r.refuse(s, tooLarge, err)
		case errors.Is(err, event.ErrVersion):
			verdicts <- r.refuse(s, tooNew, err)
			return
		case errors.Is(err, event.ErrHistory):
			r.noteEnd(s, err.Error())
			return
		default:
			if failure, ok := errors.AsType[*web.Failure](err); ok && failure.Status != http.StatusBadRequest && !s.Stopping() {
				r.noteEnd(s, failure.Text)
			}
			return
		}
	}
}

func (r receiver) noteEnd(s *web.Stream, cause string) {
	r.report.CountAndWarn("streams_ended", "ended a stream; its sender will connect again", "peer", s.Request.RemoteAddr, "cause", cause)
}

func (r receiver) refuse(s *web.Stream, answer byte, cause error) verdict {
	r.report.CountAndWarn("batches_refused", "refused a batch", "peer", s.Request.RemoteAddr, "cause", cause.Error())
	return verdict{answer: answer}
}

// answer sends the reply's header, then each answer. An answer means "the next
// record", so after one that cannot be given there are no more.
func answer(s *web.Stream, verdicts <-chan verdict) {
	err := s.Send(nil)
	for v := range verdicts {
		if err == nil && v.settled != nil {
			err = <-v.settled
		}
		if err == nil {
			err = s.Send([]byte{v.answer})
		}
		if err != nil {
			s.Request.Body.Close()
		}
	}
}
