package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes/component"
)

const (
	// maxWeight bounds what one request becomes: tiny records, or a large value
	// that many share, take far more room as events than they did in the body.
	maxWeight   = 48 << 20
	eventWeight = 32
	fieldWeight = 16
	// A buffer that grew past maxPooled is left to the collector.
	maxPooled = 2 << 20
	// A largeBatch keeps its turn until it is journaled, since the node's own
	// queues allow for batches of the usual size.
	largeBatch = 4 * event.FullSize
)

var errHeavy = &Failure{http.StatusRequestEntityTooLarge, fmt.Sprintf("the request's events take more than %d MiB; send fewer at a time", maxWeight>>20)}

// Body is the option of an input that takes a request at a time.
type Body struct {
	MaxBodySize option.Size `key:"max_body_size" default:"10MiB" min:"1KiB" max:"32MiB" help:"Longest request body, once decompressed."`
}

// Events gathers one request's events.
type Events struct {
	*component.Builder
	weighed, weight int
}

// Weigh is called after each event is added, and fails once there are too many.
func (v *Events) Weigh() error {
	batch := v.Batch()
	for ; v.weighed < batch.Len(); v.weighed++ {
		v.weight += eventWeight
		for _, f := range batch.At(v.weighed).Fields() {
			v.weight += fieldWeight + int(f.Value.Len)
		}
	}
	if v.weight > maxWeight || batch.Size() > event.MaxSize {
		return errHeavy
	}
	return nil
}

// A Decode turns a body into events. Its error is a *Failure, or the text of a 400.
type Decode func(body []byte, events *Events) error

// Ingest takes the whole request or none of it, and returns nil once it is in
// the journals. The events' @source is the peer, with this scheme.
func (x *Exchange) Ingest(limit Body, scheme string, decode Decode) error {
	encoding, most := strings.ToLower(x.Request.Header.Get("Content-Encoding")), int(limit.MaxBodySize)
	packed := encoding == "gzip" || encoding == "x-gzip"
	if !packed && encoding != "" && encoding != "identity" {
		return &Failure{http.StatusUnsupportedMediaType, "Content-Encoding must be gzip, or absent"}
	}
	if x.Request.ContentLength > int64(most) {
		return tooLarge(most)
	}
	body, err := x.receive(x.Request.Context(), most+1, x.server.options.BusyTimeout)
	defer body.release()
	if err != nil {
		return err
	}
	if body.size > most {
		return tooLarge(most)
	}
	x.owe()
	events := &Events{Builder: x.server.env.Records.NewBuilder(scheme + "://" + x.Request.RemoteAddr)}
	return x.submit(events, func() error {
		u := unpackers.Get().(*unpacker)
		defer u.recycle()
		data, err := u.unpack(body, packed, most)
		if body.release(); err != nil {
			return err
		}
		batch := events.Batch() // grown once, it leaves far less garbage
		batch.Commit(event.String, slices.Grow(batch.Arena(), len(data)+len(data)/8))
		return decode(data, events)
	})
}

// submit waits its turn to fill events, submits them, and waits for the receipt.
func (x *Exchange) submit(events *Events, fill func() error) error {
	s := x.server
	ctx, cancel := context.WithTimeout(x.Request.Context(), s.options.BusyTimeout)
	defer cancel()
	if s.turns.Acquire(ctx, 1) != nil {
		return errBusy
	}
	endTurn := sync.OnceFunc(func() { s.turns.Release(1) })
	defer endTurn()
	if err := fill(); err != nil {
		events.Take().Release()
		return err
	}
	size := events.Batch().Size()
	settled, err := s.backlog.submit(func(receipt component.Receipt) error { return s.intake.Submit(ctx, events.Take(), receipt) })
	if err != nil {
		return errBusy
	}
	if size < largeBatch {
		endTurn()
	}
	// The events are on their way, so a 503 now would only have them sent twice.
	if <-settled != nil {
		return errStopping
	}
	return nil
}

func tooLarge(limit int) error {
	return &Failure{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is longer than max_body_size (%s) once decompressed", option.Size(limit))}
}

// An unpacker makes one slice of a body's pages.
type unpacker struct {
	data     bytes.Buffer
	inflater gzip.Reader
}

var unpackers = sync.Pool{New: func() any { return new(unpacker) }}

func (u *unpacker) recycle() {
	if u.data.Reset(); u.data.Cap() <= maxPooled {
		unpackers.Put(u)
	}
}

func (u *unpacker) unpack(body *claim, packed bool, limit int) ([]byte, error) {
	if u.data.Grow(body.size); !packed || body.size == 0 {
		return body.appendTo(u.data.AvailableBuffer()), nil
	}
	err := u.inflater.Reset(body.reader())
	if err == nil {
		_, err = u.data.ReadFrom(io.LimitReader(&u.inflater, int64(limit)+1))
	}
	switch {
	case err != nil:
		return nil, &Failure{http.StatusBadRequest, "the body is not valid gzip"}
	case u.data.Len() > limit:
		return nil, tooLarge(limit)
	}
	return u.data.Bytes(), nil
}
