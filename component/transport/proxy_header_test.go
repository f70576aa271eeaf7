package transport

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	v2Addresses = "\xc0\x00\x02\x07\x0a\x00\x00\x01\x30\x39\x02\x02"
	v6Loopback  = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01"
	noClient    = "invalid AddrPort"
)

// proxyHeaders gives each header's client, or nothing if it is refused.
var proxyHeaders = map[string]string{
	"PROXY TCP4 192.0.2.7 10.0.0.1 12345 514\r\n":                                        "192.0.2.7:12345",
	"PROXY TCP6 2001:db8::7 ::1 65535 514\r\n":                                           "[2001:db8::7]:65535",
	"PROXY TCP6 ::ffff:192.0.2.7 ::1 1 514\r\n":                                          "192.0.2.7:1",
	"PROXY UNKNOWN\r\n":                                                                  noClient,
	"PROXY UNKNOWN " + strings.Repeat("f", 91) + "\r\n":                                  noClient,
	"PROXY UNKNOWN " + strings.Repeat("f", 92) + "\r\n":                                  "",
	"PROXY TCP4 192.0.2.7 10.0.0.1 12345 514\n":                                          "",
	"PROXY TCP4 192.0.2.7 10.0.0.1 65536 514\r\n":                                        "",
	"PROXY TCP4 192.0.2.7 10.0.0.1 12345\r\n":                                            "",
	"PROXY TCP4 ::1 ::1 1 514\r\n":                                                       "",
	"PROXY TCP4 192.0.2.7 example.com 1 514\r\n":                                         "",
	"PROXY TCP6 fe80::1%text ::1 1 514\r\n":                                              "",
	"PROXY \n":                                                                           "",
	"POST / HTTP/1.1\r\n":                                                                "",
	"<13>hello\n":                                                                        "",
	"\r\n\r\nthis is not a signature":                                                    "",
	proxyV2Signature + "\x21\x11\x00\x0c" + v2Addresses:                                  "192.0.2.7:12345",
	proxyV2Signature + "\x21\x11\x00\x10" + v2Addresses + "\x04\x00\x01x":                "192.0.2.7:12345",
	proxyV2Signature + "\x21\x21\x00\x24" + v6Loopback + v6Loopback + "\x00\x09\x02\x02": "[::1]:9",
	proxyV2Signature + "\x20\x00\x00\x00":                                                noClient,
	proxyV2Signature + "\x20\x11\x00\x0c" + v2Addresses:                                  noClient,
	proxyV2Signature + "\x21\x00\x00\x0c" + v2Addresses:                                  noClient,
	proxyV2Signature + "\x21\x31\x00\xd8" + strings.Repeat("p", 216):                     noClient,
	proxyV2Signature + "\x21\x11\x00\x0b" + v2Addresses:                                  "",
	proxyV2Signature + "\x21\x11\xff\xff" + v2Addresses:                                  "",
	proxyV2Signature + "\x22\x11\x00\x0c" + v2Addresses:                                  "",
	proxyV2Signature + "\x11\x11\x00\x0c" + v2Addresses:                                  "",
	proxyV2Signature + "\x21\x41\x00\x0c" + v2Addresses:                                  "",
}

func TestProxyHeaders(t *testing.T) {
	for header, want := range proxyHeaders {
		r := strings.NewReader(header + "rest")
		client, err := readProxyHeader(iotest.OneByteReader(r))
		if want == "" && err == nil || want != "" && (err != nil || client.String() != want || r.Len() != len("rest")) {
			t.Errorf("%q: got %v, %v, with %d bytes left; want %q", header, client, err, r.Len(), want)
		}
	}
}

func FuzzProxyHeader(f *testing.F) {
	for header := range proxyHeaders {
		f.Add([]byte(header))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := bytes.NewReader(stream)
		client, err := readProxyHeader(r)
		if errors.Is(err, io.EOF) != (len(stream) == 0) {
			t.Fatalf("%v is not how a port check is told from a short header", err)
		}
		if err != nil {
			return
		}
		header := stream[:len(stream)-r.Len()]
		if !bytes.HasPrefix(header, []byte(proxyV1Signature)) && !bytes.HasPrefix(header, []byte(proxyV2Signature)) {
			t.Fatal("it has no signature")
		}
		if again, err := readProxyHeader(bytes.NewReader(header)); err != nil || again != client {
			t.Fatalf("alone it gives %v, %v, and not %v", again, err, client)
		}
		if _, err := readProxyHeader(bytes.NewReader(header[:len(header)-1])); err == nil {
			t.Fatal("a byte past the header was read")
		}
	})
}
