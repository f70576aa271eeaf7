package curve

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"golang.org/x/crypto/nacl/box"
)

// The commands' names as they are sent, and the prefixes of their nonces.
const (
	helloName, helloPrefix       = "\x05HELLO", "CurveZMQHELLO---"
	welcomeName, welcomePrefix   = "\x07WELCOME", "WELCOME-"
	initiateName, initiatePrefix = "\x08INITIATE", "CurveZMQINITIATE"
	readyName, readyPrefix       = "\x05READY", "CurveZMQREADY---"
	errorName                    = "\x05ERROR"
	vouchPrefix                  = "VOUCH---"

	version = "\x01\x00"
	// notAllowed is ZeroMQ's status for a client that fails authentication.
	notAllowed = "\x03400"
)

// The sizes of the commands' parts, and of the commands after their names.
const (
	longNonceSize = 16
	paddingSize   = 72
	signatureSize = 64
	cookieSize    = 96
	vouchSize     = longNonceSize + box.Overhead + 2*keySize

	helloSize         = len(version) + paddingSize + keySize + shortNonceSize + box.Overhead + signatureSize
	welcomeSize       = longNonceSize + box.Overhead + keySize + cookieSize
	leastInitiateSize = cookieSize + shortNonceSize + box.Overhead + keySize + vouchSize
	leastReadySize    = shortNonceSize + box.Overhead
)

// A Mismatch says that the two sides' mechanisms, roles or keys do not go
// together, so that trying again will not help.
type Mismatch string

func (m Mismatch) Error() string { return string(m) }

var errMalformed = errors.New("the peer's CURVE handshake is malformed")

// A Peer carries the commands of a handshake, each with its name in front, and
// bounds their size.
type Peer interface {
	ReadCommand() ([]byte, error)
	WriteCommand([]byte) error
}

// Handshake authenticates the peer, and exchanges metadata with it. Each session
// has fresh keys, so a stolen secret key opens no earlier traffic.
func (k *Keys) Handshake(peer Peer, metadata []byte) (_ *Session, peerMetadata []byte, _ error) {
	h := &handshake{Keys: k, peer: peer, transient: newSecretKey()}
	if k.IsServer() {
		return h.asServer(metadata)
	}
	return h.asClient(metadata)
}

type handshake struct {
	*Keys
	peer Peer
	// transient is this side's secret key for the session, and peerTransient the peer's public one.
	transient, peerTransient rawKey
	cookie                   []byte
	session                  Session
}

func (h *handshake) asClient(metadata []byte) (*Session, []byte, error) {
	h.session.ownPrefix, h.session.peerPrefix = clientMessagePrefix, serverMessagePrefix
	if err := h.sayHello(); err != nil {
		return nil, nil, err
	}
	if err := h.initiate(metadata); err != nil {
		return nil, nil, err
	}
	ready, err := h.read(readyName, leastReadySize)
	if err != nil {
		return nil, nil, err
	}
	peerMetadata, count, ok := openCounted(nil, readyPrefix, ready, h.session.key)
	if !ok {
		return nil, nil, errMalformed
	}
	h.session.lastOpened = count
	return new(h.session), peerMetadata, nil
}

// sayHello sends HELLO and reads WELCOME.
func (h *handshake) sayHello() error {
	key, err := agree(h.server, h.transient)
	if err != nil {
		return err
	}
	public := h.transient.public()
	hello := slices.Concat([]byte(helloName+version), make([]byte, paddingSize), public[:])
	if err := h.writeCounted(hello, helloPrefix, make([]byte, signatureSize), key); err != nil {
		return err
	}
	welcome, err := h.read(welcomeName, welcomeSize)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) { // a server says nothing to a HELLO that it cannot open
		return Mismatch("the peer closed the connection after the CURVE hello; check that `server_key` is its public key")
	} else if err != nil {
		return err
	}
	plain, ok := openRandom(welcomePrefix, welcome, key)
	if !ok || len(welcome) != welcomeSize {
		return Mismatch("the peer does not have the secret key that goes with `server_key`")
	}
	h.peerTransient, h.cookie = rawKey(plain), plain[keySize:]
	h.session.key, err = agree(h.peerTransient, h.transient)
	return err
}

// initiate vouches for the transient key with the permanent one.
func (h *handshake) initiate(metadata []byte) error {
	key, err := agree(h.peerTransient, h.secret)
	if err != nil {
		return err
	}
	public := h.transient.public()
	vouch := appendRandom(nil, vouchPrefix, slices.Concat(public[:], h.server[:]), key)
	return h.writeCounted(append([]byte(initiateName), h.cookie...), initiatePrefix, slices.Concat(h.public[:], vouch, metadata), h.session.key)
}

func (h *handshake) asServer(metadata []byte) (*Session, []byte, error) {
	h.session.ownPrefix, h.session.peerPrefix = serverMessagePrefix, clientMessagePrefix
	if err := h.welcome(); err != nil {
		return nil, nil, err
	}
	client, peerMetadata, err := h.readInitiate()
	if err != nil {
		return nil, nil, err
	}
	if _, ok := h.allowed[client]; !ok {
		_ = h.peer.WriteCommand([]byte(errorName + notAllowed)) // it is refused either way
		return nil, nil, Mismatch(fmt.Sprintf("the peer's public key %s is not in `allow`", client.z85()))
	}
	if err := h.writeCounted([]byte(readyName), readyPrefix, metadata, h.session.key); err != nil {
		return nil, nil, err
	}
	return new(h.session), peerMetadata, nil
}

// welcome reads HELLO and sends WELCOME.
func (h *handshake) welcome() error {
	hello, err := h.read(helloName, helloSize)
	if err != nil {
		return err
	}
	if len(hello) != helloSize || !bytes.HasPrefix(hello, []byte(version)) {
		return errMalformed
	}
	hello = hello[len(version)+paddingSize:]
	h.peerTransient = rawKey(hello)
	key, err := agree(h.peerTransient, h.secret)
	if err != nil {
		return err
	}
	_, count, ok := openCounted(nil, helloPrefix, hello[keySize:], key)
	if !ok {
		return Mismatch(fmt.Sprintf("the peer has the wrong server key; this side's public key is %s", h.public.z85()))
	}
	h.session.lastOpened = count
	// A cookie is opaque to the client. It need not carry our transient key, since
	// that is kept for the few seconds that a handshake may take.
	h.cookie = appendRandomBytes(nil, cookieSize)
	public := h.transient.public()
	return h.peer.WriteCommand(appendRandom([]byte(welcomeName), welcomePrefix, slices.Concat(public[:], h.cookie), key))
}

// readInitiate returns the permanent key that the client has proved to be its own.
func (h *handshake) readInitiate() (client rawKey, metadata []byte, _ error) {
	initiate, err := h.read(initiateName, leastInitiateSize)
	if err == nil {
		h.session.key, err = agree(h.peerTransient, h.transient)
	}
	if err != nil {
		return client, nil, err
	}
	plain, count, ok := openCounted(nil, initiatePrefix, initiate[cookieSize:], h.session.key)
	if !ok || count <= h.session.lastOpened || subtle.ConstantTimeCompare(initiate[:cookieSize], h.cookie) != 1 {
		return client, nil, errMalformed
	}
	h.session.lastOpened, client = count, rawKey(plain)
	key, err := agree(client, h.transient)
	if err != nil {
		return client, nil, err
	}
	vouched, ok := openRandom(vouchPrefix, plain[keySize:][:vouchSize], key)
	if !ok || subtle.ConstantTimeCompare(vouched, slices.Concat(h.peerTransient[:], h.public[:])) != 1 {
		return client, nil, Mismatch("the peer's secret key does not go with the public key that it presents")
	}
	return client, plain[keySize+vouchSize:], nil
}

// read returns what follows the name of the next command, which is at least least bytes.
func (h *handshake) read(name string, least int) ([]byte, error) {
	command, err := h.peer.ReadCommand()
	body, expected := bytes.CutPrefix(command, []byte(name))
	switch {
	case err != nil:
		return nil, err
	case expected && len(body) >= least:
		return body, nil
	case name == welcomeName && bytes.HasPrefix(command, []byte(helloName)):
		return nil, Mismatch("both sides are CURVE clients; one needs `allow` in place of `server_key`")
	case name == readyName && bytes.HasPrefix(command, []byte(errorName)):
		return nil, Mismatch(fmt.Sprintf("the peer does not allow this side's public key, %s", h.public.z85()))
	}
	return nil, errMalformed
}

func (h *handshake) writeCounted(start []byte, prefix string, plain []byte, key *boxKey) error {
	h.session.lastSealed++
	return h.peer.WriteCommand(appendCounted(start, prefix, h.session.lastSealed, plain, key))
}

func appendRandomBytes(dst []byte, size int) []byte {
	dst = append(dst, make([]byte, size)...)
	_, _ = rand.Read(dst[len(dst)-size:]) // it never fails
	return dst
}

// appendRandom appends a long nonce, which is random, and a box.
func appendRandom(dst []byte, prefix string, plain []byte, key *boxKey) []byte {
	dst = appendRandomBytes(dst, longNonceSize)
	return box.SealAfterPrecomputation(dst, plain, nonce(prefix, dst[len(dst)-longNonceSize:]), key)
}

// openRandom undoes appendRandom. data must have at least the nonce.
func openRandom(prefix string, data []byte, key *boxKey) ([]byte, bool) {
	return box.OpenAfterPrecomputation(nil, data[longNonceSize:], nonce(prefix, data[:longNonceSize]), key)
}
