package fluent

import (
	"crypto/rand"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/hex"
)

const (
	// serverName stands for the host's name. A sender refuses a server that has its own.
	serverName = "skidway-input"
	// nonceSize is what Fluent Bit assumes.
	nonceSize = 16

	wireFalse, wireTrue = 0xc2, 0xc3
)

// handshake sends HELO, checks the sender's PING and answers with PONG.
func (s *session) handshake() error {
	nonce := rand.Text()[:nonceSize]
	helo := append(appendText([]byte{0x92}, "HELO"), 0x83)
	helo = appendText(appendText(helo, "nonce"), nonce)
	helo = appendText(appendText(helo, "auth"), "") // no user's name and password are asked for
	if err := s.write(append(appendText(helo, "keepalive"), wireTrue)); err != nil {
		return err
	}
	s.expectsPing = true
	message, err := s.next()
	if err != nil {
		return err
	}
	s.expectsPing = false
	var ping [6][]byte // PING, host, salt, digest, user, password
	if elements(message, ping[:]) != len(ping) || string(textOf(ping[0])) != "PING" {
		return noPing()
	}
	digest := func(host string) string {
		sum := sha512.Sum512([]byte(string(textOf(ping[2])) + host + nonce + string(s.SharedKey)))
		return hex.EncodeToString(sum[:])
	}
	if subtle.ConstantTimeCompare(textOf(ping[3]), []byte(digest(string(textOf(ping[1]))))) == 0 {
		_ = s.write(pong(wireFalse, "shared_key mismatch", "")) // the connection ends either way
		return refusal("a sender with another `shared_key`")
	}
	return s.write(pong(wireTrue, "", digest(serverName)))
}

func noPing() error { return refusal("a sender that did not log in; give it the `shared_key`") }

func pong(accepted byte, reason, digest string) []byte {
	return appendText(appendText(appendText(append(appendText([]byte{0x95}, "PONG"), accepted), reason), serverName), digest)
}
