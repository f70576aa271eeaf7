package nodes

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/component"
)

// deadLetters is the journal of what an output or filter failed on for good.
// Most never have any, so it is made only when it is needed.
type deadLetters struct {
	mu      sync.Mutex
	options journal.Options
	journal *journal.Journal
	closed  bool
}

// An epitaph is stored with dead letters: why they failed and, for a filter's,
// where a replay takes them up.
type epitaph struct {
	Reason string `json:"reason"`
	place
}

const maxReason = 1000

func (e epitaph) String() string {
	e.Reason = string(component.Cut([]byte(e.Reason), maxReason))
	text, _ := json.Marshal(e) // strings always encode
	return string(text)
}

func (d *deadLetters) open() (*journal.Journal, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, journal.ErrClosed
	}
	var err error
	if d.journal == nil {
		d.journal, err = journal.Open(d.options)
	}
	if errors.Is(err, journal.ErrLocked) {
		err = fmt.Errorf("%w; nodes that use one filter each need their own --data-dir", err)
	}
	return d.journal, err
}

// existing is open, but returns nil if there has never been a dead letter.
func (d *deadLetters) existing() (*journal.Journal, error) {
	d.mu.Lock()
	dir := d.options.Dir
	d.mu.Unlock()
	if _, err := os.Stat(dir); os.IsNotExist(err) {
		return nil, nil
	}
	return d.open()
}

func (d *deadLetters) configure(options journal.Options) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.options = options; d.journal != nil {
		d.journal.Configure(options)
	}
}

func (d *deadLetters) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed = true; d.journal == nil {
		return nil
	}
	return d.journal.Close()
}
