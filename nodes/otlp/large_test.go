package otlp_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
	"github.com/skidway/skidway/nodes/otlp"
)

func TestLargeRequestsAreTakenInEveryForm(t *testing.T) {
	const records = 110
	text := strings.Repeat(`a \" b `, 100<<10/6)
	body := request(strings.Split(strings.Repeat(`|{ "body": { "stringValue": "`+text+`" } }`, records)[1:], "|")...)
	binary := marshal(t, official(t, body))
	address := testkit.FreeAddress(t)
	n := webtest.Receiver(t, keys(address), otlp.Input)
	url := "http://" + address + "/v1/logs"
	webtest.Want(t, 200, url, binary, "Content-Type", protobuf)
	webtest.Want(t, 200, url, webtest.Gzip(body), "Content-Type", json, "Content-Encoding", "gzip")
	// The trailer of two gzip members gives the length of only the last.
	webtest.Want(t, 200, url, webtest.Gzip(binary[:len(binary)-9])+webtest.Gzip(binary[len(binary)-9:]), "Content-Type", protobuf, "Content-Encoding", "gzip")
	chunked, err := http.Post(url, json, io.MultiReader(strings.NewReader(body)))
	testkit.Must(t, err)
	chunked.Body.Close()
	if chunked.StatusCode != http.StatusOK {
		t.Fatalf("a body of unknown length drew %s", chunked.Status)
	}
	for i, got := range n.Await("out", 4*records) {
		if !strings.Contains(got, `"message":"`+text+`"`) {
			t.Fatalf("event %d is %.100s", i, got)
		}
	}
}

func TestSlowUploadGetsAStatusThatExportersRetry(t *testing.T) {
	address := testkit.FreeAddress(t)
	n := webtest.Receiver(t, keys(address)+"read_timeout = '500ms'", otlp.Input)
	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/logs HTTP/1.1\r\nHost: x\r\nContent-Type: %s\r\nContent-Length: 100\r\n\r\n{", json)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testkit.Must(t, err)
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
		t.Errorf("got %s with %v", reply.Status, reply.Header)
	}
	testkit.Eventually(t, "the log to name the option", func() bool { return strings.Contains(n.Log.String(), "read_timeout") })
}
