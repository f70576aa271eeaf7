package curve

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

// These are the pairs of ZeroMQ's manual.
var (
	server = Pair{"JTKVSB%%)wK0E.X)V>+}o?pNmC{O&4W4b!Ni{Lh6", "rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7"}
	client = Pair{"D:)Q[IlAW!ahhC2ac:9*A}h:p?([4%wOTJ%JR%cs", "Yne@$w-vo<fVvi]a<NY6T1ed:M$fCG*[IaLV{hID"}
)

func bothKeys(t testing.TB) (clientKeys, serverKeys *Keys) {
	clientKeys, clientErr := (&Options{SecretKey: option.Secret(client.Secret), ServerKey: server.Public}).Keys()
	serverKeys, serverErr := (&Options{SecretKey: option.Secret(server.Secret), Allow: []string{client.Public}}).Keys()
	testkit.Must(t, errors.Join(clientErr, serverErr))
	return clientKeys, serverKeys
}

func TestPublicKeysAreThoseOfLibzmq(t *testing.T) {
	for _, pair := range []Pair{server, client} {
		key, err := parseKey(pair.Secret)
		if err != nil || key.public().z85() != pair.Public {
			t.Errorf("%s gave %s, %v", pair.Secret, key.public().z85(), err)
		}
	}
}

func TestMistakesInOptionsQuoteNoKey(t *testing.T) {
	secret := option.Secret(server.Secret)
	for want, o := range map[string]Options{
		"a server needs `allow`":       {SecretKey: secret, Allow: []string{}},
		"give only one":                {SecretKey: secret, ServerKey: client.Public, Allow: []string{client.Public}},
		"40 characters in Z85, not of": {SecretKey: secret[1:], ServerKey: client.Public},
		"character 40":                 {SecretKey: secret[:39] + "~", ServerKey: client.Public},
		"character 5":                  {SecretKey: secret, ServerKey: strings.Repeat("#", 40)},
		"entry 2 is this side's":       {SecretKey: secret, Allow: []string{client.Public, server.Secret}},
	} {
		if _, err := o.Keys(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), server.Secret[5:30]) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// A pipe is one end of a handshake. change may alter what it sends.
type pipe struct {
	in, out chan []byte
	change  func([]byte) []byte
}

func (p pipe) ReadCommand() ([]byte, error) {
	command, open := <-p.in
	if !open {
		return nil, io.EOF
	}
	return command, nil
}

func (p pipe) WriteCommand(command []byte) error {
	p.out <- p.change(command)
	return nil
}

type outcome struct {
	session  *Session
	metadata []byte
	err      error
}

func shake(first, second *Keys, change func([]byte) []byte) (a, b outcome) {
	there, back := make(chan []byte, 2), make(chan []byte, 2)
	var both sync.WaitGroup
	run := func(keys *Keys, p pipe, metadata string, o *outcome) {
		both.Go(func() {
			defer close(p.out)
			o.session, o.metadata, o.err = keys.Handshake(p, []byte(metadata))
		})
	}
	run(first, pipe{back, there, change}, "first", &a)
	run(second, pipe{there, back, change}, "second", &b)
	both.Wait()
	return a, b
}

func TestOnlyTheNextMessageOpens(t *testing.T) {
	clientKeys, serverKeys := bothKeys(t)
	c, s := shake(clientKeys, serverKeys, bytes.Clone)
	testkit.Must(t, errors.Join(c.err, s.err))
	if string(c.metadata) != "second" || string(s.metadata) != "first" {
		t.Errorf("the metadata are %q and %q", c.metadata, s.metadata)
	}
	first, second := c.session.Seal(nil, []byte("\x01one")), c.session.Seal(nil, []byte("\x00two"))
	refused := func(what string, message []byte) {
		if _, err := s.session.Open(nil, message); err == nil {
			t.Errorf("%s was opened", what)
		}
	}
	refused("a message after a gap", second)
	s.session.Seal(nil, []byte{0})
	refused("its own message with the right nonce", s.session.Seal(nil, []byte{0}))
	for i := range first {
		changed := bytes.Clone(first)
		changed[i] ^= 1
		refused("a changed message", changed)
		refused("a cut message", first[:i])
	}
	flags, peekErr := s.session.PeekFlags(first[:Overhead+1])
	plain, err := s.session.Open(nil, first)
	if err != nil || peekErr != nil || flags != FlagMore || string(plain) != "\x01one" {
		t.Errorf("got %q and flags %d: %v, %v", plain, flags, err, peekErr)
	}
	refused("a repeated message", first)
}

func TestClientMustProveItsKey(t *testing.T) {
	clientKeys, serverKeys := bothKeys(t)
	clientKeys.secret = newSecretKey()
	if _, s := shake(clientKeys, serverKeys, bytes.Clone); s.err == nil || !strings.Contains(s.err.Error(), "does not go with") {
		t.Errorf("with an allowed public key and another secret one: %v", s.err)
	}
	if a, _ := shake(clientKeys, clientKeys, bytes.Clone); a.err == nil || !strings.Contains(a.err.Error(), "both sides are CURVE clients") {
		t.Errorf("between clients: %v", a.err)
	}
	if _, err := agree(rawKey{}, newSecretKey()); err == nil {
		t.Error("the public key 0 was taken")
	}
}

func TestRecordedHandshakeIsRefused(t *testing.T) {
	clientKeys, serverKeys := bothKeys(t)
	recorded := make(chan []byte, 2)
	shake(clientKeys, serverKeys, func(command []byte) []byte {
		if bytes.HasPrefix(command, []byte(helloName)) || bytes.HasPrefix(command, []byte(initiateName)) {
			recorded <- command
		}
		return command
	})
	if _, _, err := serverKeys.Handshake(pipe{recorded, make(chan []byte, 2), bytes.Clone}, nil); !errors.Is(err, errMalformed) {
		t.Errorf("the error is %v", err)
	}
}

func FuzzParseKey(f *testing.F) {
	f.Add(server.Public)
	f.Add(strings.Repeat("%nSc0", 8))
	f.Add(strings.Repeat("%nSc1", 8))
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := parseKey(text); err == nil && key.z85() != text {
			t.Errorf("%q came back as %q", text, key.z85())
		}
	})
}

// FuzzHandshake overwrites part of one command of a real handshake, and may cut it there.
func FuzzHandshake(f *testing.F) {
	names := []string{helloName, welcomeName, initiateName, readyName}
	for which := range names {
		for _, at := range []uint16{0, 7, 12, 29, 100, 115, 160} {
			f.Add(uint8(which), at, []byte("\x05ERROR"), false)
			f.Add(uint8(which), at, []byte{}, true)
		}
	}
	clientKeys, serverKeys := bothKeys(f)
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte, cut bool) {
		name, changed := names[int(which)%len(names)], false
		c, s := shake(clientKeys, serverKeys, func(command []byte) []byte {
			if !bytes.HasPrefix(command, []byte(name)) {
				return command
			}
			sent := slices.Concat(command[:min(int(at), len(command))], patch)
			if !cut && len(sent) < len(command) {
				sent = append(sent, command[len(sent):]...)
			}
			if name == helloName && len(sent) == len(command) { // the padding means nothing
				copy(command[len(name+version):][:paddingSize], sent[len(name+version):])
			}
			changed = !bytes.Equal(sent, command)
			return sent
		})
		if failed := c.err != nil; failed != changed || changed && name != readyName && s.err == nil {
			t.Errorf("changed: %v; the client says %v, and the server %v", changed, c.err, s.err)
		}
	})
}
