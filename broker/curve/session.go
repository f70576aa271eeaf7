package curve

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"golang.org/x/crypto/nacl/box"
	"golang.org/x/crypto/salsa20"
)

const (
	messageName    = "\x07MESSAGE"
	shortNonceSize = 8

	// Overhead is how much longer a MESSAGE is than what is sealed in it.
	Overhead = len(messageName) + shortNonceSize + box.Overhead

	clientMessagePrefix, serverMessagePrefix = "CurveZMQMESSAGEC", "CurveZMQMESSAGES"
)

// The flags in the first byte of what a MESSAGE holds. RFC 26 has only the first;
// libzmq uses the second for heartbeats and subscriptions.
const (
	FlagMore    = 1
	FlagCommand = 2
)

// A Session seals and opens the messages of one connection. One goroutine may
// seal while another opens.
type Session struct {
	key                    *boxKey
	ownPrefix, peerPrefix  string
	lastSealed, lastOpened uint64
}

// nonce joins a fixed prefix and the bytes that are sent.
func nonce(prefix string, sent []byte) *[24]byte {
	var n [24]byte
	copy(n[copy(n[:], prefix):], sent)
	return &n
}

// appendCounted appends a short nonce, which is a count, and a box.
func appendCounted(dst []byte, prefix string, count uint64, plain []byte, key *boxKey) []byte {
	dst = binary.BigEndian.AppendUint64(dst, count)
	return box.SealAfterPrecomputation(dst, plain, nonce(prefix, dst[len(dst)-shortNonceSize:]), key)
}

// openCounted undoes appendCounted. data must have at least the nonce.
func openCounted(dst []byte, prefix string, data []byte, key *boxKey) (plain []byte, count uint64, ok bool) {
	plain, ok = box.OpenAfterPrecomputation(dst, data[shortNonceSize:], nonce(prefix, data[:shortNonceSize]), key)
	return plain, binary.BigEndian.Uint64(data), ok
}

// Seal appends a MESSAGE that holds plain: a byte of flags, then a frame's body.
func (s *Session) Seal(dst, plain []byte) []byte {
	s.lastSealed++ // at a billion a second, it would wrap after 584 years
	return appendCounted(append(dst, messageName...), s.ownPrefix, s.lastSealed, plain, s.key)
}

// Open appends what a MESSAGE holds, which is at least a byte of flags.
func (s *Session) Open(dst, message []byte) ([]byte, error) {
	if err := s.checkStart(message); err != nil {
		return nil, err
	}
	plain, count, ok := openCounted(dst, s.peerPrefix, message[len(messageName):], s.key)
	if !ok {
		return nil, errors.New("a CURVE message was changed on its way")
	}
	s.lastOpened = count
	return plain, nil
}

// PeekFlags returns the flags of the next MESSAGE from more than Overhead of its
// first bytes. They are not authentic until Open has accepted all of it.
func (s *Session) PeekFlags(start []byte) (byte, error) {
	if err := s.checkStart(start); err != nil {
		return 0, err
	}
	// A box spends the first 32 bytes of its key stream on the authenticator's key.
	stream := [keySize + 1]byte{keySize: start[Overhead]}
	salsa20.XORKeyStream(stream[:], stream[:], nonce(s.peerPrefix, start[len(messageName):][:shortNonceSize])[:], s.key)
	return stream[keySize], nil
}

// checkStart wants the very next nonce. To take any higher one, as libzmq does,
// would let a message be removed on its way without anyone noticing.
func (s *Session) checkStart(message []byte) error {
	switch {
	case len(message) <= Overhead || !bytes.HasPrefix(message, []byte(messageName)):
		return errors.New("the peer sent something that is not a CURVE message")
	case s.lastOpened == math.MaxUint64 || binary.BigEndian.Uint64(message[len(messageName):]) != s.lastOpened+1:
		return errors.New("a CURVE message is out of sequence: one was repeated, removed or moved on its way")
	}
	return nil
}
