package forward

import (
	"net/http"
	"strconv"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

// The values of `compression`.
const (
	compressZstd = "zstd"
	compressS2   = "s2"
)

// histories bounds the connections of this process that keep one, at about 3 MiB each.
// The others send compact records that stand alone.
var histories = semaphore.NewWeighted(8)

// A packer makes one connection's records, in the smallest form that both ends agree on.
type packer struct {
	compact bool
	history *event.History // or nil
}

// offer asks for a history, if one can be kept here.
func (p *packer) offer(request *http.Request) {
	if p.compact && histories.TryAcquire(1) {
		p.history = new(event.History)
		request.Header.Set(historyHeader, yes)
	}
}

// agree gives up what the reply's header does not allow.
func (p *packer) agree(reply http.Header) {
	version, _ := strconv.Atoi(reply.Get(versionHeader)) // an older input sends none
	p.compact = p.compact && version >= event.CompactVersion
	if !p.compact || reply.Get(historyHeader) != yes {
		p.dropHistory()
	}
}

func (p *packer) pack(d component.Delivery) []byte {
	if p.compact {
		return d.CompactRecord(p.history)
	}
	return d.Record()
}

func (p *packer) dropHistory() {
	if p.history != nil {
		p.history.Forget()
		p.history = nil
		histories.Release(1)
	}
}
