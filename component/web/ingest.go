package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// Events takes one request's events, and passes them on a batch at a time.
type Events struct {
	*component.Builder
	Submit func(*event.Batch) error
}

// Pass is called after each event is added.
func (v *Events) Pass() error {
	if !v.Full() {
		return nil
	}
	return v.Submit(v.Take())
}

// A Decode turns a body into events. If it refuses the body, with a *Failure or
// the text of a 400, it does so before its first batch is passed on.
type Decode func(body []byte, events *Events) error

// Ingest takes the whole request or none of it, and returns nil once it is in
// the journals. The limit is max_body_size. The events' @source is the peer, with
// this scheme.
func (x *Exchange) Ingest(limit option.Size, scheme string, decode Decode) error {
	s, most := x.server, int(limit)
	encoding := strings.ToLower(x.Request.Header.Get("Content-Encoding"))
	packed := encoding == "gzip" || encoding == "x-gzip"
	if !packed && encoding != "" && encoding != "identity" {
		return &Failure{http.StatusUnsupportedMediaType, "Content-Encoding must be gzip, or absent"}
	}
	if x.Request.ContentLength > int64(most) {
		return tooLong(most)
	}
	body, err := x.receive(x.Request.Context(), int(x.Request.ContentLength), most+1, s.options.BusyTimeout)
	defer body.release()
	if err != nil {
		return err
	}
	if body.size > most {
		return tooLong(most)
	}
	return x.submitBody(body, packed, most, scheme, decode)
}

// submitBody is the rest of Ingest, once the body has arrived.
func (x *Exchange) submitBody(body *body, packed bool, most int, scheme string, decode Decode) error {
	s := x.server
	defer x.holdOpen()()

	ctx, cancel := context.WithTimeout(x.Request.Context(), s.options.BusyTimeout)
	defer cancel()
	var settled <-chan error // of the last batch, and so of all
	events := &Events{s.env.Records.NewBuilder(scheme + "://" + x.Request.RemoteAddr), func(b *event.Batch) (err error) {
		settled, err = s.backlog.submit(func(receipt component.Receipt) error { return s.intake.Submit(ctx, b, receipt) })
		if err != nil {
			return errBusy
		}
		ctx = context.WithoutCancel(ctx) // a 503 from here on would have this batch sent twice
		return nil
	}}
	take := func(l *sizeClass) error {
		if err := l.enter(ctx, body.windowed); err != nil {
			return err
		}
		defer l.leave()
		u := l.unpackers.get()
		defer l.unpackers.put(u)
		if l == s.large && (packed || body.size > hugeBody) {
			runtime.GC() // the buffers of the last large body would otherwise stay beside this one's
		}
		data, err := u.unpack(body, packed, min(most, l.longest))
		if err != nil {
			return err
		}
		body.release()
		if err := decode(data, events); err != nil {
			return err
		}
		return events.Submit(events.Take())
	}
	first := s.classOf(body.size)
	err := take(first)
	if errors.Is(err, errOverflow) && most > first.longest {
		err = take(s.large)
	}
	switch {
	case errors.Is(err, errOverflow):
		return tooLong(most)
	case err == nil && <-settled != nil:
		return errStopping
	}
	return err
}

func tooLong(limit int) error {
	return &Failure{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is longer than max_body_size (%s) once decompressed", option.Size(limit))}
}
