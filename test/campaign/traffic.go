//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
)

const (
	// largestSend is in blocks.
	largestSend = 100
	// mostOwed holds the sources back, so that unread logs do not fill the disk.
	mostOwed = 3_000_000
	tick     = 20 * time.Millisecond
)

// A source sends so many blocks of new events, and says if they were acknowledged.
type source interface {
	send(blocks int) (acknowledged bool)
}

func appendLines(dst []byte, s check.Span) []byte {
	for n := s.First; n < s.End; n++ {
		dst = check.AppendLine(dst, n)
	}
	return dst
}

// pace has a source send its share of the events at its share of the rate. What
// an outage delays it makes up for.
func (c *campaign) pace(ctx context.Context, s source, percent int) {
	quota := (c.events*percent/100)/check.BlockSize + 1
	perSecond := float64(c.rate*percent) / 100 / check.BlockSize
	for sent, start := 0, time.Now(); sent < quota && ctx.Err() == nil; {
		due := min(int(time.Since(start).Seconds()*perSecond), quota) - sent
		if _, owed := c.ledger.Progress(); due > 0 && owed < mostOwed {
			blocks := min(due, largestSend)
			acknowledged := s.send(blocks)
			if acknowledged {
				sent += blocks
				if due > blocks {
					continue
				}
			}
		}
		time.Sleep(tick)
	}
}

// A poster is a client of the collector's http input. It never sends an event
// twice, since that would rightly be two events with two ids.
type poster struct {
	url    string
	client http.Client
	ledger *check.Ledger
	unsent check.Span

	syncs     *atomic.Int64 // the collector's
	seesSyncs bool
}

func (p *poster) send(blocks int) bool {
	if p.unsent.End-p.unsent.First != blocks*check.BlockSize {
		p.unsent = p.ledger.Issue(blocks, 0)
	}
	span, syncs := p.unsent, p.syncs.Load()
	reply, err := p.client.Post(p.url, "application/x-ndjson", bytes.NewReader(appendLines(make([]byte, 0, blocks*check.BlockSize*130), span)))
	if !errors.Is(err, syscall.ECONNREFUSED) {
		p.unsent = check.Span{}
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
	}
	if err != nil || reply.StatusCode != http.StatusOK {
		time.Sleep(10 * tick)
		return false
	}
	if p.seesSyncs && p.syncs.Load() == syncs {
		p.ledger.Fail(check.Unsynced, "events %v", span)
	}
	p.ledger.Acknowledge(span)
	return true
}
