package web

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
)

func clientOf(t *testing.T, url string) *Client {
	address, err := transport.ParseAddress(url)
	testkit.Must(t, err)
	endpoints, err := transport.Endpoints("address", []transport.Address{address}, nil, transport.Dialing, Schemes...)
	testkit.Must(t, err)
	c := NewClient(&component.Destination{Endpoint: endpoints[0]}, nil)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestAServerThatRefusesExpectIsAskedOnce(t *testing.T) {
	var refusals, received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Expect") != "" {
			refusals.Add(1)
			w.WriteHeader(http.StatusExpectationFailed)
			return
		}
		n, _ := io.Copy(io.Discard, r.Body)
		received.Add(n)
	}))
	defer server.Close()
	c, body := clientOf(t, server.URL), make([]byte, askFirstSize+1)
	c.Transport.ExpectContinueTimeout = testkit.Patience
	for range 2 {
		reply, err := c.Post(t.Context(), "/", body)
		testkit.Must(t, err)
		testkit.Must(t, reply.Err())
	}
	if refusals.Load() != 1 || received.Load() != int64(2*len(body)) {
		t.Errorf("the server refused %d requests and received %d bytes", refusals.Load(), received.Load())
	}
}

func TestARequestThatCannotBeSignedIsNotSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was sent") }))
	defer server.Close()
	c, unsigned := clientOf(t, server.URL), errors.New("no key")
	c.Sign = func(*http.Request, []byte) error { return unsigned }
	if _, err := c.Post(t.Context(), "/", nil); !errors.Is(err, unsigned) {
		t.Errorf("got %v", err)
	}
}

func TestATunnelThatFailsIsAFailureToDial(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 407 s3cret\r\n\r\n": "the proxy answered 407",
		"SSH-2.0-s3cret\r\n":          "is not HTTP",
		"":                            "did not answer within connect_timeout",
	} {
		l := testkit.Listen(t, testkit.FreeAddress(t))
		go func() {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, answer)
			_, _ = io.Copy(io.Discard, conn)
		}()
		proxy, err := transport.ParseAddress("http://ann:s3cret@" + l.Addr().String())
		testkit.Must(t, err)
		c := clientOf(t, "https://"+l.Addr().String())
		c.Proxy = &proxy
		if answer == "" {
			c.to.ConnectTimeout = 200 * time.Millisecond
		}
		err = c.Reach(t.Context())
		l.Close()
		if failed, ok := errors.AsType[*net.OpError](err); !ok || failed.Op != "dial" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want %s", answer, err, want)
		}
	}
}

func TestAGRPCReplyThatCannotBeReadIsNoSuccess(t *testing.T) {
	for body, want := range map[string]string{
		"": "<nil>",
		string(framed(false, make([]byte, fuzzLimit))): "broke off, or is too long",
		"\x01\x00\x00\x00\x08not gzip":                 "cannot be read",
	} {
		response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body)), Trailer: http.Header{"Grpc-Status": {"0"}}}
		if _, _, err := readGRPCReply(response, 0, fuzzLimit); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q: got %v, want %s", body, err, want)
		}
	}
}
