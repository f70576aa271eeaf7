package forward

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

// Output is the `forward` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "forward",
	Help:    "Sends batches to another cluster's forward input over HTTP/2, keeping ids and types.",
	Formats: []string{format.Passthrough, format.JSON},
	Schemes: web.Schemes,
}, newSender)

type outputOptions struct {
	web.Headers
	web.Proxying
	Compression string `key:"compression" default:"zstd" oneof:"zstd,s2" help:"zstd sends about half the bytes to a receiver that takes it. s2 takes less CPU at both ends, for a link whose bytes are free."`
}

type sender struct {
	web.Proxying
	component.Timeouts
	header      http.Header
	compression string
	// doubted has the destinations that announced compact records and then refused one,
	// as a proxy with several receivers behind it may. Their next connection sends none.
	doubted sync.Map
}

func newSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	header, err := o.Header(mediaType)
	s := &sender{Proxying: o.Proxying, Timeouts: env.Timeouts, header: header, compression: o.Compression}
	return s, errors.Join(err, o.CheckProxy(), env.CheckCompressions(compressZstd, compressS2))
}

func (*sender) Traits() component.Traits { return component.Traits{DetectsDeadPeers: true} }

func (s *sender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	client := web.NewClient(to, s.header)
	client.Proxying = s.Proxying
	t := client.Transport
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP2(true)
	t.Protocols.SetUnencryptedHTTP2(true)
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: s.KeepAliveInterval, PingTimeout: s.KeepAliveTimeout}
	link, err := t.NewClientConn(ctx, to.Scheme, to.Target())
	if err != nil {
		return nil, err
	}
	body, records := io.Pipe()
	c := &conn{link: link, records: records, unanswered: make(chan component.Delivery, mostUnanswered), ended: make(chan struct{})}
	_, doubted := s.doubted.LoadAndDelete(to)
	c.packer.compact = !doubted && cmp.Or(to.Compression, s.compression) == compressZstd
	c.doubt = func() { s.doubted.Store(to, true) }
	stop := context.AfterFunc(ctx, c.hangUp)
	answers, err := c.open(client, body)
	if !stop() {
		err = errors.New("no reply within connect_timeout; a proxy on the way must pass HTTP/2 streams without buffering them")
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	go c.listen(answers)
	return c, nil
}

// A conn is one request that lasts.
type conn struct {
	link       *http.ClientConn
	records    *io.PipeWriter
	packer     packer
	doubt      func()
	unanswered chan component.Delivery
	ended      chan struct{}
	err        error // why, once ended
}

func (c *conn) open(client *web.Client, body io.Reader) (io.ReadCloser, error) {
	request, err := client.NewRequest(context.Background(), http.MethodPost, client.Path(defaultPath), body)
	if err != nil {
		return nil, err
	}
	c.packer.offer(request)
	response, err := c.link.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no reply over HTTP/2 (is it a forward input, and do both ends use the same scheme?): %w", err)
	}
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == mediaType {
		c.packer.agree(response.Header)
		return response.Body, nil
	}
	defer response.Body.Close()
	if err := web.ReadReply(response, 0).Err(); err != nil {
		return nil, err
	}
	return nil, errors.New("the server is not a forward input")
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	record := c.packer.pack(d)
	select {
	case c.unanswered <- d:
	case <-c.ended:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
	defer context.AfterFunc(ctx, c.hangUp)()
	// Each write is a frame and a packet, so a small record goes with its length.
	start := min(len(record), 4<<10)
	_, err := c.records.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(record))), record[:start]...))
	if err == nil && start < len(record) {
		_, err = c.records.Write(record[start:])
	}
	if err == nil && !async.IsClosed(c.ended) {
		return nil
	}
	<-c.ended // answers already on their way save repeats
	return c.err
}

func (c *conn) listen(answers io.ReadCloser) {
	defer answers.Close()
	c.err = c.settle(answers)
	close(c.ended)
	c.records.CloseWithError(c.err)
	select {
	case d := <-c.unanswered:
		d.Done(c.err)
	default:
	}
}

// settle gives deliveries their answers until the stream fails.
func (c *conn) settle(answers io.Reader) error {
	var answer [1]byte
	for {
		if _, err := io.ReadFull(answers, answer[:]); err != nil {
			return fmt.Errorf("the stream ended: %w", err)
		}
		switch {
		case len(c.unanswered) == 0 || answer[0] > tooNew:
			return errors.New("the server gave an answer that makes no sense")
		case answer[0] == tooNew:
			c.doubt()
			return component.Failure{Kind: component.Unavailable, Err: errors.New("the receiver is an older Skidway that cannot read these batches; upgrade it")}
		}
		d := <-c.unanswered
		if cause, refused := refusals[answer[0]]; refused {
			component.RefuseRange(d, 0, d.Len(), "the receiver refused its batch: "+cause.Error())
		}
		d.Done(nil)
	}
}

var refusals = map[byte]error{malformed: event.ErrMalformed, tooLarge: event.ErrTooLarge}

// hangUp may be called at any time, and more than once.
func (c *conn) hangUp() {
	c.records.CloseWithError(io.ErrClosedPipe)
	_ = c.link.Close() // nothing more is wanted of it
}

func (c *conn) Close() error {
	c.hangUp()
	c.packer.dropHistory()
	return nil
}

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
