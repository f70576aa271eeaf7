package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/skidway/skidway/component/transport"
)

// A connection carries messages in MessagePack, each after its length in four bytes,
// big-endian. The side that dials sends a request, and the broker an answer. What follows
// depends on the request's verb.
const (
	protocolVersion = 1
	maxMessage      = 2 << 20
	maxRequest      = 4 << 10
	// answerTimeout bounds every wait for the other side but that of a call's own work.
	answerTimeout = 10 * time.Second

	// At the frontend, reports follow, and invitations go the other way.
	verbReport = "report"
	// At the frontend, this takes up an invitation. The operator's bytes follow.
	verbAccept = "accept"
	// At the backend, as many entries follow as the answer says.
	verbMembers = "members"
	verbDismiss = "dismiss"
	// At the backend, the node's bytes follow.
	verbCall = "call"
)

type request struct {
	Version int    `json:"version"`
	Verb    string `json:"verb"`
	// Caller is believed only on a Unix socket, where there is no certificate.
	Caller string `json:"caller"`
	// Name and Instance are the member that an operator means. A member gives its Instance.
	Name     string `json:"name"`
	Instance string `json:"instance"`
	Token    string `json:"token"`
}

type answer struct {
	Error   string `json:"error"`
	Entries int    `json:"entries"`
}

// An invitation asks a node to dial the broker for an operator's call.
type invitation struct {
	Token    string `json:"token"`
	Operator string `json:"operator"`
}

// An entry is a member as the broker knows it.
type entry struct {
	Name      string        `json:"name"`
	Instance  string        `json:"instance"`
	Age       time.Duration `json:"age"`
	Silent    bool          `json:"silent"`
	Dismissed bool          `json:"dismissed"`
	Outdated  bool          `json:"outdated"`
	Report    []byte        `json:"report"`
}

func send(w io.Writer, message any) error {
	buffer := bytes.NewBuffer(make([]byte, 4, 2048))
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(buffer)
	encoder.SetCustomStructTag("json")
	encoder.SetOmitEmpty(true)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(message); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(buffer.Bytes(), uint32(buffer.Len()-4))
	_, err := w.Write(buffer.Bytes())
	return err
}

func readMessage(r io.Reader, limit uint32) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > limit {
		return nil, fmt.Errorf("the peer is no part of a fleet, or sent a message of more than %d bytes", limit)
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

func decode(message []byte, into any) error {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	// Skipping first proves that no list claims more items than the message holds.
	decoder.Reset(bytes.NewReader(message))
	if err := decoder.Skip(); err != nil {
		return err
	}
	decoder.Reset(bytes.NewReader(message))
	decoder.SetCustomStructTag("json")
	return decoder.Decode(into)
}

func receive(r io.Reader, limit uint32, into any) error {
	message, err := readMessage(r, limit)
	if err != nil {
		return err
	}
	return decode(message, into)
}

// ask dials the broker, and returns the connection once the request is granted.
func ask(ctx context.Context, broker *transport.Endpoint, r request) (_ *transport.Conn, a answer, _ error) {
	conn, err := broker.Dial(ctx)
	if err != nil {
		return nil, a, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	r.Version = protocolVersion
	_ = conn.SetDeadline(time.Now().Add(answerTimeout + time.Second)) // the read reports a closed socket
	// A broker that refuses the certificate says why, though the write may fail first.
	sendErr := send(conn, r)
	err = receive(conn, maxRequest, &a)
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("the peer closed the connection; is it a fleet broker?")
	case err == nil && a.Error != "":
		err = refusal(a.Error)
	}
	if err := cmp.Or(err, sendErr); err != nil {
		conn.Close()
		return nil, a, err
	}
	return conn, a, conn.SetDeadline(time.Time{})
}

// A refusal is the broker's reason for not granting a request.
type refusal string

func (r refusal) Error() string { return string(r) }
