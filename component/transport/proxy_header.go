package transport

import (
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"strconv"
	"strings"
)

const (
	proxyV1Signature = "PROXY "
	proxyV1Longest   = 107
	proxyV2Signature = "\r\n\r\n\x00\r\nQUIT\n"

	// Version 2 has a byte for its version and command, and one whose halves are
	// the address family and the transport.
	proxyV2Local, proxyV2Proxy             = 0x20, 0x21
	familyIPv4, familyIPv6, familyUnix     = 1, 2, 3
	transportUnspecified, transportHighest = 0, 2
)

// These quote nothing, since what came instead of a header may be an event.
var (
	errNoProxyHeader  = errors.New("the connection starts with something else")
	errBadProxyHeader = errors.New("the header is malformed")
)

// readProxyHeader reads a PROXY header of either version, and not a byte more. The
// client is zero if the header names none, as in a health check. The error is
// io.EOF only if nothing came.
func readProxyHeader(r io.Reader) (client netip.AddrPort, err error) {
	var first [1]byte
	if _, err := io.ReadFull(r, first[:]); err != nil {
		return client, err
	}
	switch first[0] {
	case proxyV1Signature[0]:
		client, err = readProxyV1(r)
	case proxyV2Signature[0]:
		client, err = readProxyV2(r)
	default:
		err = errNoProxyHeader
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return netip.AddrPortFrom(client.Addr().Unmap(), client.Port()), err
}

// readProxyV1 reads the rest of "PROXY TCP4 CLIENT SERVER CLIENTPORT SERVERPORT\r\n".
func readProxyV1(r io.Reader) (none netip.AddrPort, _ error) {
	line, size := [proxyV1Longest]byte{proxyV1Signature[0]}, 1
	for ; size < len(line) && line[size-1] != '\n'; size++ {
		if _, err := io.ReadFull(r, line[size:size+1]); err != nil {
			return none, err
		}
		if size < len(proxyV1Signature) && line[size] != proxyV1Signature[size] {
			return none, errNoProxyHeader
		}
	}
	text, ended := strings.CutSuffix(string(line[len(proxyV1Signature):size]), "\r\n")
	words := strings.Split(text, " ")
	if ended && words[0] == "UNKNOWN" {
		return none, nil
	}
	if !ended || len(words) != 5 {
		return none, errBadProxyHeader
	}
	client, clientOK := parseProxyV1Address(words[0], words[1], words[3])
	if _, serverOK := parseProxyV1Address(words[0], words[2], words[4]); !clientOK || !serverOK {
		return none, errBadProxyHeader
	}
	return client, nil
}

func parseProxyV1Address(family, host, port string) (netip.AddrPort, bool) {
	address, _ := netip.ParseAddr(host) // a bad one is of neither family
	number, err := strconv.ParseUint(port, 10, 16)
	fits := family == "TCP4" && address.Is4() || family == "TCP6" && address.Is6()
	return netip.AddrPortFrom(address, uint16(number)), err == nil && fits && address.Zone() == ""
}

// readProxyV2 reads the rest of a binary header. It skips the extensions.
func readProxyV2(r io.Reader) (none netip.AddrPort, _ error) {
	var head [len(proxyV2Signature) + 4]byte
	if _, err := io.ReadFull(r, head[1:]); err != nil {
		return none, err
	}
	if string(head[1:len(proxyV2Signature)]) != proxyV2Signature[1:] {
		return none, errNoProxyHeader
	}
	command, family, transport, size := head[12], head[13]>>4, head[13]&0xf, int(binary.BigEndian.Uint16(head[14:]))
	width := 0 // of one IP address
	switch {
	case command == proxyV2Local:
	case command != proxyV2Proxy || family > familyUnix || transport > transportHighest:
		return none, errBadProxyHeader
	case transport == transportUnspecified:
	case family == familyIPv4:
		width = 4
	case family == familyIPv6:
		width = 16
	}
	client := none
	if width > 0 {
		addresses := make([]byte, 2*width+4) // the client, the server, and their ports
		if size < len(addresses) {
			return none, errBadProxyHeader
		}
		if _, err := io.ReadFull(r, addresses); err != nil {
			return none, err
		}
		address, _ := netip.AddrFromSlice(addresses[:width])
		client, size = netip.AddrPortFrom(address, binary.BigEndian.Uint16(addresses[2*width:])), size-len(addresses)
	}
	_, err := io.CopyN(io.Discard, r, int64(size))
	return client, err
}
