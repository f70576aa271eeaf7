// Package curve is CurveZMQ (ZeroMQ RFC 25 and 26): its keys, its handshake and
// the boxes that frames travel in. Package wire puts it on a connection.
package curve

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"
)

const (
	keySize     = 32
	keyTextSize = 40
	z85Digits   = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

// A rawKey is a public or a secret Curve25519 key.
type rawKey [keySize]byte

// A Pair is a secret key and its public key, in Z85.
type Pair struct{ Secret, Public string }

// NewPair makes a pair that can be pasted into a topology file, where the `${` that
// Z85 allows would begin a variable.
func NewPair() Pair {
	for {
		key := newSecretKey()
		pair := Pair{key.z85(), key.public().z85()}
		if !strings.Contains(pair.Secret, "${") && !strings.Contains(pair.Public, "${") {
			return pair
		}
	}
}

func newSecretKey() (k rawKey) {
	_, _ = rand.Read(k[:]) // it never fails
	return k
}

// parseKey reads a key in Z85. Its error never quotes the text.
func parseKey(text string) (k rawKey, _ error) {
	if len(text) != keyTextSize {
		return k, fmt.Errorf("must be a key of %d characters in Z85, not of %d; `skidway keygen --curve NAME` makes one", keyTextSize, len(text))
	}
	for group := range keySize / 4 {
		var value int64
		for i := 5 * group; i < 5*group+5; i++ {
			digit := strings.IndexByte(z85Digits, text[i])
			value = value*85 + int64(digit)
			if digit < 0 || value > math.MaxUint32 {
				return rawKey{}, fmt.Errorf("is not a key in Z85; see its character %d", i+1)
			}
		}
		binary.BigEndian.PutUint32(k[4*group:], uint32(value))
	}
	return k, nil
}

// z85 returns the key as text.
func (k rawKey) z85() string {
	var text [keyTextSize]byte
	for group := range keySize / 4 {
		value := binary.BigEndian.Uint32(k[4*group:])
		for i := 4; i >= 0; i-- {
			text[5*group+i], value = z85Digits[value%85], value/85
		}
	}
	return string(text[:])
}

// public returns the public key that goes with a secret one.
func (k rawKey) public() (public rawKey) {
	curve25519.ScalarBaseMult((*[keySize]byte)(&public), (*[keySize]byte)(&k))
	return public
}

// A boxKey seals and opens the boxes between two key pairs.
type boxKey = [keySize]byte

// agree is box.Precompute, except that it refuses the few public keys with which
// anyone could compute the result.
func agree(public, secret rawKey) (*boxKey, error) {
	if _, err := curve25519.X25519(secret[:], public[:]); err != nil {
		return nil, errors.New("the peer's CURVE key is not a valid public key")
	}
	key := new(boxKey)
	box.Precompute(key, (*boxKey)(&public), (*boxKey)(&secret))
	return key, nil
}
