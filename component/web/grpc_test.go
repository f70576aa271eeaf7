package web

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
)

const fuzzLimit = 1 << 10

func framed(packed bool, message []byte) []byte {
	if packed {
		message = new(Client).compress(message)
	}
	return append(appendGRPCPrefix(nil, packed, len(message)), message...)
}

func grpcSeeds() [][]byte {
	return [][]byte{
		framed(false, nil), framed(false, []byte("hello")), framed(true, []byte("hello")), framed(true, make([]byte, 2*fuzzLimit)),
		bytes.Repeat(framed(false, []byte("twice")), 2), []byte("\x00\xff\xff\xff\xff"), []byte("\x01\x00\x00\x00\x00"), []byte("<html>"),
	}
}

type willingIntake struct{ component.Intake }

func (willingIntake) Submit(_ context.Context, _ *event.Batch, receipt component.Receipt) error {
	receipt(nil)
	return nil
}

// The server reads a message as it arrives and the client reads it whole, so each checks the other.
func FuzzGRPCCall(f *testing.F) {
	for _, seed := range grpcSeeds() {
		f.Add(seed)
	}
	s := &Server{
		options: Listen{ReadTimeout: time.Hour, BusyTimeout: time.Hour}, intake: willingIntake{},
		env:   component.InputEnv{Records: &component.Records{Report: observe.Discard()}},
		small: newSizeClass(smallBody, smallMemory, 1, nil),
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		r, w := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
		r.ProtoMajor, r.Header = 2, http.Header{"Grpc-Encoding": {"gzip"}}
		x := &Exchange{Request: r, Writer: w, server: s, control: http.NewResponseController(w), client: new(client)}
		var got []byte
		err := x.IngestGRPC(fuzzLimit, "grpc", func(message []byte, _ *Events) error {
			got = bytes.Clone(message)
			return nil
		})
		want, valid := unframeGRPC(body, fuzzLimit)
		if valid = valid && len(body) <= grpcPrefixSize+fuzzLimit; valid != (err == nil) || valid && !bytes.Equal(got, want) {
			t.Errorf("got %q (%v), want %q (%v)", got, err, want, valid)
		}
		if used := s.small.memory.Used(); used != 0 {
			t.Errorf("%d pages are still held", used)
		}
	})
}

func FuzzGRPCReply(f *testing.F) {
	for _, seed := range grpcSeeds() {
		f.Add(seed, "0", "", "", true)
	}
	f.Add([]byte{}, "14", "caf%C3%A9 100%", "CA4=", true)
	f.Add([]byte{}, "", "", "", true)
	f.Add([]byte{}, "0", "", "", false)
	f.Fuzz(func(t *testing.T, body []byte, code, text, details string, is200 bool) {
		response := &http.Response{
			StatusCode: http.StatusBadGateway, Body: io.NopCloser(bytes.NewReader(body)),
			Trailer: http.Header{"Grpc-Status": {code}, "Grpc-Message": {text}, "Grpc-Status-Details-Bin": {details}},
		}
		if is200 {
			response.StatusCode = http.StatusOK
		}
		message, status, err := readGRPCReply(response, 0, fuzzLimit)
		saidOK := is200 && code != "" && len(bytes.Trim([]byte(code), "0")) == 0
		if len(message) > fuzzLimit || err == nil && status.Code == GRPCOK && !saidOK {
			t.Errorf("took %d bytes with %+v", len(message), status)
		}
		written := http.Header{}
		status.write(written, "")
		if again, _ := readGRPCStatus(written); again.Code != status.Code || again.Message != status.Message || !bytes.Equal(again.Details, status.Details) {
			t.Errorf("%+v was written as %v", status, written)
		}
	})
}
