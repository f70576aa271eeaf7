package gelf

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/web"
)

// Output is the `gelf` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "gelf",
	Help:    "Sends each event's fields as a GELF message, over UDP, TCP or HTTP.",
	Formats: []string{format.JSON, format.Passthrough},
	Schemes: slices.Concat(schemes, web.Schemes),
}, newSender)

type outputOptions struct {
	Compression    string      `key:"compression" default:"gzip" oneof:"gzip,zlib,none" help:"How a request, or a message too long for one datagram, is compressed. TCP is never compressed."`
	ChunkSize      option.Size `key:"chunk_size" default:"1420" min:"512" max:"8192" help:"Longest datagram. A message may take 128."`
	MaxMessageSize option.Size `key:"max_message_size" default:"2MiB" min:"1KiB" help:"Longest message that the receiver takes, uncompressed; a longer one is a dead letter."`
	web.Headers
	web.Proxying
}

func newSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	if slices.ContainsFunc(env.Destinations, func(to *component.Destination) bool { return cmp.Or(to.Compression, o.Compression) != o.Compression }) {
		return nil, option.At("destinations", fmt.Errorf("a gelf output has one `compression` for all its destinations; it is %q", o.Compression))
	}
	isHTTP := func(to *component.Destination) bool { return slices.Contains(web.Schemes, to.Scheme) }
	switch others := slices.DeleteFunc(slices.Clone(env.Destinations), isHTTP); {
	case len(others) == 0:
		return newHTTPSender(o, env)
	case len(others) < len(env.Destinations):
		return nil, option.At("address", errors.New("a gelf output's addresses are all HTTP, or none is"))
	case len(o.Extra) > 0 || o.Token != "" || o.Proxy != nil:
		return nil, option.At("address", errors.New("`headers`, `token` and `proxy` need an http:// or https:// address"))
	}
	return socket.NewSender(socket.Protocol{
		Stream: func(dst []byte, _ *component.Destination, d component.Delivery) []byte {
			return o.appendStream(dst, &encoder{metadata: env.Metadata}, d)
		},
		Datagrams: func() socket.Packer {
			return (&packer{outputOptions: o, encoder: encoder{metadata: env.Metadata}, id: rand.Uint64()}).pack
		},
	}, env), nil
}

func (o *outputOptions) appendStream(dst []byte, enc *encoder, d component.Delivery) []byte {
	enc.prepare(d.Batch())
	for i, e := range d.Batch().All() {
		start := len(dst)
		dst = enc.append(dst, e)
		if o.refuses(d, i, len(dst)-start) {
			dst = dst[:start]
		} else {
			dst = append(dst, 0) // JSON has none of its own
		}
	}
	return dst
}

// refuses makes a dead letter of a message that the receiver would discard.
func (o *outputOptions) refuses(d component.Delivery, i, size int) bool {
	if size <= int(o.MaxMessageSize) {
		return false
	}
	d.Refuse(i, "longer than max_message_size")
	return true
}

// A packer turns one connection's events into datagrams.
type packer struct {
	*outputOptions
	encoder
	id                uint64
	message, datagram []byte
	packed            bytes.Buffer
	compressor        interface {
		io.WriteCloser
		Reset(io.Writer)
	}
}

func (p *packer) pack(d component.Delivery, i int, send func([]byte) error) error {
	if i == 0 {
		p.prepare(d.Batch())
	}
	p.message = p.append(p.message[:0], d.Batch().At(i))
	if p.refuses(d, i, len(p.message)) {
		return nil
	}
	data, size := p.message, int(p.ChunkSize)
	if len(data) > size && p.Compression != "none" {
		data = p.compress(data)
	}
	if len(data) <= size {
		return send(data)
	}
	size -= chunkHeaderSize
	p.id++
	c := chunk{id: p.id, count: (len(data) + size - 1) / size}
	if c.count > mostChunks {
		d.Refuse(i, socket.TooLarge)
		return nil
	}
	for c.data = range slices.Chunk(data, size) {
		p.datagram = c.append(p.datagram[:0])
		if err := send(p.datagram); err != nil {
			return err
		}
		c.index++
	}
	return nil
}

func (p *packer) compress(message []byte) []byte {
	p.packed.Reset()
	switch {
	case p.compressor != nil:
		p.compressor.Reset(&p.packed)
	case p.Compression == "zlib":
		p.compressor = zlib.NewWriter(&p.packed)
	default:
		p.compressor = gzip.NewWriter(&p.packed)
	}
	_, _ = p.compressor.Write(message) // a bytes.Buffer takes every write
	_ = p.compressor.Close()
	return p.packed.Bytes()
}

// newHTTPSender posts one message a request, which is all that Graylog takes by default.
func newHTTPSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	if o.Compression == "zlib" {
		return nil, option.At("compression", errors.New(`over HTTP, use "gzip" or "none"`))
	}
	return web.NewSender(web.Protocol{
		Traits: component.Traits{Single: true}, ContentType: "application/json",
		Posting: web.Posting{Headers: o.Headers, Proxying: o.Proxying, Compression: o.Compression},
		Start: func(c *web.Client) web.Request {
			enc := encoder{metadata: env.Metadata}
			return func(ctx context.Context, d component.Delivery) error {
				enc.prepare(d.Batch())
				message := enc.append(nil, d.Batch().At(0))
				if o.refuses(d, 0, len(message)) {
					return nil
				}
				reply, err := c.Post(ctx, c.Path("/gelf"), message)
				if err != nil {
					return err
				}
				return reply.Err()
			}
		},
	}, env)
}
