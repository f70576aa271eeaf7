package curve

import (
	"errors"
	"fmt"

	"github.com/skidway/skidway/component/option"
)

// Options is the `curve` table of an input, output or filter. As in ZeroMQ, which
// side is the CURVE server does not depend on which side listens.
type Options struct {
	SecretKey option.Secret `key:"secret_key" required:"true" help:"This side's secret key, in Z85."`
	ServerKey string        `key:"server_key" help:"The peer's public key, in Z85. It makes this side the CURVE client."`
	Allow     []string      `key:"allow" help:"The public keys, in Z85, of the clients that are let in. They make this side the CURVE server."`
}

// Keys are what one side needs for its handshakes.
type Keys struct {
	secret, public rawKey
	server         rawKey              // for a client
	allowed        map[rawKey]struct{} // nil for a client
}

// Keys checks the options. Without any it returns nil, which means no CURVE.
func (o *Options) Keys() (*Keys, error) {
	switch {
	case o == nil:
		return nil, nil
	case o.ServerKey == "" && len(o.Allow) == 0:
		return nil, option.At("curve", errors.New("a server needs `allow`, the public keys of its clients; a client needs `server_key`"))
	case o.ServerKey == "":
		return ServerKeys(o.SecretKey, "curve.allow", o.Allow)
	case len(o.Allow) > 0:
		return nil, option.At("curve", errors.New("`server_key` is for a client and `allow` for a server; give only one"))
	}
	keys, secretErr := newKeys(o.SecretKey)
	server, serverErr := keys.parsePublic(o.ServerKey)
	keys.server = server
	return keys, errors.Join(secretErr, option.At("curve.server_key", serverErr))
}

// ServerKeys returns a server's keys. Mistakes in allow are blamed on the option allowKey.
func ServerKeys(secret option.Secret, allowKey string, allow []string) (*Keys, error) {
	keys, err := newKeys(secret)
	keys.allowed = make(map[rawKey]struct{}, len(allow))
	for i, text := range allow {
		key, keyErr := keys.parsePublic(text)
		if keyErr == nil {
			keys.allowed[key] = struct{}{}
		} else {
			err = errors.Join(err, option.At(allowKey, fmt.Errorf("entry %d %w", i+1, keyErr)))
		}
	}
	return keys, err
}

func newKeys(secret option.Secret) (*Keys, error) {
	key, err := parseKey(string(secret))
	return &Keys{secret: key, public: key.public()}, option.At("curve.secret_key", err)
}

func (k *Keys) parsePublic(text string) (rawKey, error) {
	key, err := parseKey(text)
	if err == nil && key == k.secret {
		err = errors.New("is this side's secret key; give the peer's public key")
	}
	return key, err
}

// IsServer reports whether this side is the CURVE server.
func (k *Keys) IsServer() bool { return k.allowed != nil }
