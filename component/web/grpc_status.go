package web

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A GRPCCode says how a gRPC call ended.
type GRPCCode uint32

// The codes, in the order of their numbers.
const (
	GRPCOK GRPCCode = iota
	GRPCCancelled
	GRPCUnknown
	GRPCInvalidArgument
	GRPCDeadlineExceeded
	GRPCNotFound
	GRPCAlreadyExists
	GRPCPermissionDenied
	GRPCResourceExhausted
	GRPCFailedPrecondition
	GRPCAborted
	GRPCOutOfRange
	GRPCUnimplemented
	GRPCInternal
	GRPCUnavailable
	GRPCDataLoss
	GRPCUnauthenticated
)

func (c GRPCCode) String() string {
	names := [...]string{
		"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED",
		"FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
	}
	if c > GRPCUnauthenticated {
		return fmt.Sprint("code ", uint32(c))
	}
	return names[c]
}

// A GRPCStatus is the end of a gRPC call.
type GRPCStatus struct {
	Code GRPCCode
	// Message may quote the request.
	Message string
	// Details is a google.rpc.Status in protobuf, or empty.
	Details []byte
}

// GRPCCode returns the code that means what the failure's HTTP status does.
func (f *Failure) GRPCCode() GRPCCode {
	switch f.Status {
	case http.StatusUnauthorized:
		return GRPCUnauthenticated
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType:
		return GRPCUnimplemented
	case http.StatusRequestEntityTooLarge:
		return GRPCResourceExhausted
	case http.StatusServiceUnavailable:
		return GRPCUnavailable
	}
	return GRPCInvalidArgument
}

// write sets the status's fields, with prefix before their names.
func (s GRPCStatus) write(header http.Header, prefix string) {
	header.Set(prefix+"Grpc-Status", strconv.Itoa(int(s.Code)))
	if s.Message != "" {
		header.Set(prefix+"Grpc-Message", strings.ReplaceAll(url.PathEscape(s.Message), "%20", " "))
	}
	if len(s.Details) > 0 {
		header.Set(prefix+"Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(s.Details))
	}
}

// readGRPCStatus reports whether header has a status. A message or details that
// are badly encoded do not make it void.
func readGRPCStatus(header http.Header) (GRPCStatus, bool) {
	code, err := strconv.ParseUint(header.Get("Grpc-Status"), 10, 32)
	if err != nil {
		return GRPCStatus{}, false
	}
	s := GRPCStatus{Code: GRPCCode(code), Message: header.Get("Grpc-Message")}
	if text, err := url.PathUnescape(s.Message); err == nil {
		s.Message = text
	}
	if details, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(header.Get("Grpc-Status-Details-Bin"), "=")); err == nil {
		s.Details = details
	}
	return s, true
}
