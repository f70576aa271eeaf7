package web

import (
	"encoding/binary"
	"io"
	"net/http"

	"github.com/skidway/skidway/component/option"
)

// GRPCType is the Content-Type of a gRPC call and of its reply.
const GRPCType = "application/grpc"

// A gRPC message comes after a byte that says whether it is compressed, and its length.
const grpcPrefixSize = 5

var errNotOneMessage = &Failure{http.StatusBadRequest, "the call must hold exactly one gRPC message"}

func appendGRPCPrefix(dst []byte, packed bool, size int) []byte {
	var flag byte
	if packed {
		flag = 1
	}
	return binary.BigEndian.AppendUint32(append(dst, flag), uint32(size))
}

func parseGRPCPrefix(prefix []byte) (packed bool, size int64, ok bool) {
	if len(prefix) < grpcPrefixSize || prefix[0] > 1 {
		return false, 0, false
	}
	return prefix[0] == 1, int64(binary.BigEndian.Uint32(prefix[1:])), true
}

// IsGRPC reports whether the request is a gRPC call in protobuf.
func (x *Exchange) IsGRPC() bool {
	media := x.MediaType()
	return media == GRPCType || media == GRPCType+"+proto"
}

// IngestGRPC is Ingest for the one message of a gRPC call.
func (x *Exchange) IngestGRPC(limit option.Size, scheme string, decode Decode) error {
	if x.Request.ProtoMajor != 2 {
		return &Failure{http.StatusHTTPVersionNotSupported, "gRPC needs HTTP/2 all the way"}
	}
	prefix := make([]byte, grpcPrefixSize)
	if _, err := io.ReadFull(x.Request.Body, prefix); err != nil {
		return readFailure(err)
	}
	packed, size, ok := parseGRPCPrefix(prefix)
	switch {
	case !ok:
		return errNotOneMessage
	case packed && x.Request.Header.Get("Grpc-Encoding") != "gzip":
		return &Failure{http.StatusUnsupportedMediaType, "a compressed message must be gzip"}
	case size > int64(limit):
		return tooLong(int(limit))
	}
	body, err := x.receive(x.Request.Context(), int(size), int(size)+1, x.server.options.BusyTimeout)
	defer body.release()
	if err != nil {
		return err
	}
	if body.size != int(size) {
		return errNotOneMessage
	}
	return x.submitBody(body, packed, int(limit), scheme, decode)
}

// ReplyGRPC ends a call with success.
func (x *Exchange) ReplyGRPC(message []byte) {
	header := x.grpcHeader()
	_ = x.Send(append(appendGRPCPrefix(nil, false, len(message)), message...)) // a client that has gone calls again
	GRPCStatus{}.write(header, http.TrailerPrefix)
}

// FailGRPC ends a call with a status. The reply is not flushed, since clients
// want it in the one frame that net/http sends when the handler returns.
func (x *Exchange) FailGRPC(status GRPCStatus) { status.write(x.grpcHeader(), "") }

func (x *Exchange) grpcHeader() http.Header {
	header := x.Writer.Header()
	header.Set("Content-Type", GRPCType)
	header.Set("Grpc-Accept-Encoding", "gzip")
	return header
}
