package lumberjack

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// Output is the `lumberjack` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "lumberjack",
	Help:    "Sends to a Lumberjack receiver, such as Logstash's beats input, and waits for its acknowledgements.",
	Formats: []string{format.JSON, format.Passthrough, format.Message, format.FullMessage, format.PipelineOutput, format.Templated},
	Schemes: transport.Streams,
}, newSender)

type outputOptions struct {
	Version     int    `key:"version" default:"2" min:"1" max:"2" help:"2 sends each event as JSON; 1 as keys and values, all of them strings."`
	Compression string `key:"compression" default:"frame" oneof:"frame,socket,none" help:"frame compresses each window, as Beats do; socket makes the connection one zlib stream, for a Skidway input with the same setting."`
}

// defaultWindow is Filebeat's, so receivers are sure to take it.
const defaultWindow = 2048

type sender struct {
	component.Timeouts
	version     byte
	compression string
	// wholeEvents is false if the format makes a text, which goes as the message.
	wholeEvents bool
}

func newSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	return &sender{
		Timeouts: env.Timeouts, version: '0' + byte(o.Version), compression: o.Compression,
		wholeEvents: env.Format == format.JSON || env.Format == format.Passthrough,
	}, env.CheckCompressions(compressFrames, compressSocket, compressNone)
}

func (s *sender) Traits() component.Traits {
	return component.Traits{Payloads: !s.wholeEvents, DetectsDeadPeers: s.version == version2, BatchSize: defaultWindow, Pipelined: true}
}

func (s *sender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	socket, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return newConn(s, socket, cmp.Or(to.Compression, s.compression)), nil
}

// appendEvents appends a data frame for each of d's events. They are numbered
// from 1 in every window, since some receivers acknowledge the count.
func (s *sender) appendEvents(dst []byte, d component.Delivery) []byte {
	var batch *event.Batch
	if s.wholeEvents {
		batch = d.Batch()
	}
	for i := range d.Len() {
		if s.version == version1 {
			dst = appendHeader(dst, version1, framePairs, i+1)
			if s.wholeEvents {
				dst = appendFields(dst, batch.At(i))
			} else {
				dst = appendMessagePair(dst, d.Payload(i))
			}
			continue
		}
		dst = binary.BigEndian.AppendUint32(appendHeader(dst, version2, frameJSON, i+1), 0)
		start := len(dst)
		if s.wholeEvents {
			dst = batch.At(i).AppendJSON(dst)
		} else {
			dst = append(event.AppendQuoted(append(dst, `{"message":`...), d.Payload(i)), '}')
		}
		fillSize(dst, start)
	}
	return dst
}

func appendFields(dst []byte, e event.Event) []byte {
	fields := e.Fields()
	if len(fields) == 0 { // Logstash hangs up on a frame with no pairs
		return appendMessagePair(dst, nil)
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(fields)))
	for _, f := range fields {
		dst = appendSized(appendSized(dst, e.Batch().KeyName(f.Key)), e.Batch().Bytes(f.Value))
	}
	return dst
}

func appendMessagePair(dst, message []byte) []byte {
	return appendSized(appendSized(binary.BigEndian.AppendUint32(dst, 1), []byte("message")), message)
}
