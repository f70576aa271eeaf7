package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

func curveKeys(t testing.TB) (client, server *curve.Keys) {
	a, b := curve.NewPair(), curve.NewPair()
	client, clientErr := (&curve.Options{SecretKey: option.Secret(a.Secret), ServerKey: b.Public}).Keys()
	server, serverErr := (&curve.Options{SecretKey: option.Secret(b.Secret), Allow: []string{a.Public}}).Keys()
	testkit.Must(t, errors.Join(clientErr, serverErr))
	return client, server
}

// A commandPipe is one end of a handshake in memory.
type commandPipe struct{ in, out chan []byte }

func (p commandPipe) ReadCommand() ([]byte, error) { return <-p.in, nil }

func (p commandPipe) WriteCommand(command []byte) error {
	p.out <- command
	return nil
}

func sessions(t testing.TB) (client, server curve.Session) {
	clientKeys, serverKeys := curveKeys(t)
	there, back, served := make(chan []byte), make(chan []byte), make(chan *curve.Session)
	go func() {
		session, _, _ := serverKeys.Handshake(commandPipe{there, back}, nil) // a failure shows at the client
		served <- session
	}()
	session, _, err := clientKeys.Handshake(commandPipe{back, there}, nil)
	testkit.Must(t, err)
	return *session, *<-served
}

// sealAll seals a stream of frames that is written so many bytes at a time.
func sealAll(t testing.TB, session curve.Session, stream []byte, step int) []byte {
	var sealed bytes.Buffer
	s := &sealer{session: &session, sink: &sealed}
	for part := range slices.Chunk(stream, step) {
		_, err := s.Write(part)
		testkit.Must(t, err)
	}
	return sealed.Bytes()
}

func TestSealedStreamIsTheSameHoweverItIsCut(t *testing.T) {
	client, server := sessions(t)
	var stream Messages
	for _, size := range []int{0, 1, 221, 222, 223, 255, 256, 5000, 600 << 10} {
		stream = appendCommand(stream.Append(nil, bytes.Repeat([]byte{byte(size)}, size)), Ping, nil)
	}
	for step, cut := range map[int]func(io.Reader) io.Reader{1: iotest.OneByteReader, 100: iotest.HalfReader, len(stream): iotest.DataErrReader} {
		u := &unsealer{session: new(server), source: cut(bytes.NewReader(sealAll(t, client, stream, step)))}
		got, err := io.ReadAll(u)
		if err != nil || !bytes.Equal(got, stream) {
			t.Errorf("in steps of %d, %d bytes became %d: %v", step, len(stream), len(got), err)
		}
		if held := cap(u.sealed.data) + cap(u.plain.data); held > 0 {
			t.Errorf("%d bytes are held between frames", held)
		}
	}
}

// FuzzUnsealer overwrites part of a sealed stream. Whatever comes out must be what
// was sealed, apart from the header of a frame whose body never comes.
func FuzzUnsealer(f *testing.F) {
	client, server := sessions(f)
	stream := Messages(appendCommand(nil, Ping, nil)).Append(nil, bytes.Repeat([]byte("long"), 100)).Append([]byte("last"))
	sealed := sealAll(f, client, stream, len(stream))
	for at := 0; at < len(sealed); at += 13 {
		f.Add(uint16(at), []byte{flagLong, 0xFF}, true)
	}
	f.Add(uint16(0), []byte{0, 0}, false)
	f.Add(uint16(0), []byte{}, false)
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, slowly bool) {
		sent := slices.Concat(sealed[:min(int(at), len(sealed))], patch)
		var source io.Reader = bytes.NewReader(append(sent, sealed[min(len(sent), len(sealed)):]...))
		if slowly {
			source = iotest.OneByteReader(source)
		}
		got, _ := io.ReadAll(&unsealer{session: new(server), source: source})
		for want := stream; len(want) > 0; {
			_, _, rest := want.cut()
			after, same := bytes.CutPrefix(got, want[:len(want)-len(rest)])
			if !same {
				break
			}
			got, want = after, rest
		}
		if len(got) > 0 && (len(got) != headerSize(got[0]) || parseHeader(got).size == 0) {
			t.Errorf("%q came out, which was never sealed", got)
		}
	})
}

func TestLimitsApplyBeforeASealedBodyIsCollected(t *testing.T) {
	client, server := curveKeys(t)
	for want, size := range map[string]int{"with credit for 0": 1 << 20, "cannot be a CURVE message": 1 << 40} {
		s := listenWith(t, Config{Type: Pull, Curve: server}, newInbox(1<<20).Serve)
		c, err := Dial(t.Context(), s.Wanted[0], Config{Type: Push, Curve: client})
		testkit.Must(t, err)
		t.Cleanup(c.Close)
		_, err = c.socket.Write(c.unsealer.session.Seal(appendHeader(nil, 0, size), []byte{0}))
		testkit.Must(t, err)
		testkit.Eventually(t, want, func() bool { return strings.Contains(s.log.String(), want) })
	}
}

func TestStrangerCannotClaimALargeHandshake(t *testing.T) {
	_, server := curveKeys(t)
	s := listenWith(t, Config{Type: Pull, Curve: server}, echo)
	start := greeting()
	copy(start[mechanismAt:], "CURVE")
	s.dialRaw(t, appendHeader(start, flagCommand, maxReadySize+1))
	testkit.Eventually(t, "the refusal", func() bool { return strings.Contains(s.log.String(), "in place of its ZeroMQ handshake") })
}

func TestEachMismatchIsLoggedOnce(t *testing.T) {
	_, server := curveKeys(t)
	stranger, _ := curveKeys(t)
	s := listenWith(t, Config{Type: Pull, Curve: server}, echo)
	for range 5 {
		for want, keys := range map[string]*curve.Keys{"the peer uses CURVE": nil, "both sides are CURVE servers": server, "check that `server_key`": stranger} {
			if _, err := Dial(t.Context(), s.Wanted[0], Config{Type: Push, Curve: keys}); err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("want %q, got %v", want, err)
			}
		}
	}
	testkit.Eventually(t, "the count and three lines", func() bool { return s.Report.Counts()["handshakes_refused"] == 15 && len(s.log.Lines()) == 3 })
}

func TestManyStrangersDoNotFloodTheLog(t *testing.T) {
	report, log := testkit.Reporter(t)
	var mismatches mismatchLog
	for i := range 1000 {
		mismatches.add(report, "127.0.0.1:1", curve.Mismatch(fmt.Sprint("key ", i)))
	}
	if len(log.Lines()) != maxMismatches+1 || len(mismatches.lastSeen) != maxMismatches {
		t.Errorf("%d lines, and %d peers remembered", len(log.Lines()), len(mismatches.lastSeen))
	}
}
