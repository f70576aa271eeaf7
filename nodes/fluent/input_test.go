package fluent_test

import (
	"bytes"
	"crypto/sha512"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	logger "github.com/fluent/fluent-logger-golang/fluent"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/fluent"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

type (
	list   = []any
	object = map[string]any
)

// march4 is 2026-03-04T09:10:11Z, and exactly is that and 5 nanoseconds.
const march4 = 1772615411

var exactly = msgpack.RawMessage("\xd7\x00\x69\xa7\xf6\xf3\x00\x00\x00\x05")

func pack(values ...any) []byte {
	var all bytes.Buffer
	encoder := msgpack.NewEncoder(&all)
	encoder.SetSortMapKeys(true)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			panic(err)
		}
	}
	return all.Bytes()
}

// A client is one connection that a test writes messages on.
type client struct {
	net.Conn
	t       *testing.T
	answers *msgpack.Decoder
}

func dial(t *testing.T, address string) *client {
	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return &client{conn, t, msgpack.NewDecoder(conn)}
}

func (c *client) send(messages ...any) {
	_, err := c.Write(pack(messages...))
	testkit.Must(c.t, err)
}

func (c *client) wantAck(id string) {
	c.t.Helper()
	var answer map[string]string
	if err := c.answers.Decode(&answer); err != nil || answer["ack"] != id {
		c.t.Fatalf("got %v and %v, want the acknowledgement of %s", answer, err, id)
	}
}

func (c *client) wantClosed() {
	c.t.Helper()
	if answer, err := c.answers.DecodeInterface(); err == nil || strings.Contains(err.Error(), "timeout") {
		c.t.Fatalf("got %v and %v, want the connection to end", answer, err)
	}
}

func listen(t *testing.T, keys string) (*nodetest.Node, string) {
	place := sockettest.NewPlace(t, "tcp")
	return webtest.Receiver(t, place.Keys("fluent")+keys, fluent.Input), place.Target()
}

// wantEvents compares events without their @source.
func wantEvents(t *testing.T, n *nodetest.Node, want ...string) {
	t.Helper()
	var got []string
	for _, payload := range n.Await("out", len(want)) {
		before, _, _ := strings.Cut(payload, `,"@source":"tcp://127.0.0.1:`)
		got = append(got, before)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%.300s\nwant\n%.300s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// newLogger returns the client that Docker's log driver is built on.
func newLogger(t *testing.T, address string, config logger.Config) *logger.Fluent {
	host, port, _ := net.SplitHostPort(address)
	config.FluentHost, config.Timeout = host, testkit.Patience
	config.FluentPort, _ = strconv.Atoi(port)
	l, err := logger.New(config)
	testkit.Must(t, err)
	return l
}

func TestContractWithAcknowledgements(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		place, chunks := sockettest.NewPlace(t, "tcp"), 0
		return nodetest.Source{
			Input: place.Keys("fluent"), Acknowledged: true,
			Send: func(messages []string) error {
				var entries list
				for _, message := range messages {
					entries = append(entries, list{march4, object{"log": message}})
				}
				conn, err := net.Dial("tcp", place.Target())
				if err != nil {
					return err
				}
				defer conn.Close()
				chunks++
				if _, err := conn.Write(pack(list{"app", entries, object{"chunk": fmt.Sprint(chunks)}})); err != nil {
					return err
				}
				_, err = msgpack.NewDecoder(conn).DecodeMap()
				return err
			},
			Garbage: func() { _ = place.Say("GET / HTTP/1.1\r\n\r\n") }, // it may end in a reset
		}
	}, fluent.Input)
}

func TestContractWithoutAcknowledgements(t *testing.T) {
	sockettest.Each(t, []string{"tcp", "tls", "unix"}, func(t *testing.T, scheme string) {
		nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
			return sockettest.NewPlace(t, scheme).Source("fluent", func(message string) string {
				return string(pack(list{"app", march4, object{"log": message}}))
			})
		}, fluent.Input)
	})
}

func TestDockersClient(t *testing.T) {
	for name, config := range map[string]logger.Config{"plain": {}, "acknowledged": {RequestAck: true, SubSecondPrecision: true}, "async": {Async: true}} {
		t.Run(name, func(t *testing.T) {
			n, address := listen(t, "")
			l := newLogger(t, address, config)
			var want []string
			for i := range 200 {
				testkit.Must(t, l.PostWithTime("docker.cart", time.Unix(march4, 0), map[string]string{"log": nodetest.Message(i)}))
				want = append(want, `{"@timestamp":"2026-03-04T09:10:11Z","message":"`+nodetest.Message(i)+`","tag":"docker.cart"`)
			}
			testkit.Must(t, l.Close())
			wantEvents(t, n, want...)
		})
	}
}

func TestEveryModeGivesTheSameEvents(t *testing.T) {
	one, two := list{exactly, object{"log": "one"}}, list{march4, object{"log": "two"}}
	packed := pack(one, two)
	encoder, err := zstd.NewWriter(nil)
	testkit.Must(t, err)
	for mode, messages := range map[string]list{
		"message":        {append(list{"app"}, one...), nil, append(append(list{"app"}, two...), object{"chunk": "c"})},
		"forward":        {list{"app", list{one, two}, object{"chunk": "c", "size": 2}}},
		"packed as bin":  {list{"app", packed, object{"chunk": "c", "compressed": "text"}}},
		"packed as str":  {list{"app", string(packed), object{"chunk": "c"}}},
		"gzip members":   {list{"app", []byte(webtest.Gzip(string(pack(one))) + webtest.Gzip(string(pack(two)))), object{"chunk": "c", "compressed": "gzip"}}},
		"zstd":           {list{"app", encoder.EncodeAll(packed, nil), object{"chunk": "c", "compressed": "zstd"}}},
		"empty metadata": {list{"app", list{list{list{exactly, object{}}, one[1]}, two}, object{"chunk": "c", "fluent_signal": 0}}},
	} {
		t.Run(mode, func(t *testing.T) {
			n, address := listen(t, "")
			c := dial(t, address)
			for _, b := range pack(messages...) {
				_, err := c.Write([]byte{b})
				testkit.Must(t, err)
			}
			c.wantAck("c")
			wantEvents(t, n, `{"@timestamp":"2026-03-04T09:10:11.000000005Z","message":"one","tag":"app"`, `{"@timestamp":"2026-03-04T09:10:11Z","message":"two","tag":"app"`)
		})
	}
}

func TestRecordsKeepTheirValues(t *testing.T) {
	n, address := listen(t, "max_event_size = '1KiB'")
	dial(t, address).send(list{"app", list{
		list{march4, object{"big": uint64(math.MaxUint64), "f": 0.25, "nan": math.NaN(), "neg": -300, "o": object{"a": list{true, nil, []byte("b")}}, "tag": "mine"}},
		list{list{march4, object{"otlp": object{"id": 7}}}, object{"log": "l", "message": "m"}},
		list{march4, object{"a": strings.Repeat("x", 5000), "b": "kept"}},
	}})
	const at = `{"@timestamp":"2026-03-04T09:10:11Z",`
	wantEvents(t, n,
		at+`"big":18446744073709551615,"f":0.25,"nan":"NaN","neg":-300,"o":{"a":[true,null,"b"]},"tag":"app","tag_original":"mine"`,
		at+`"log":"l","message":"m","fluent_metadata":{"otlp":{"id":7}},"tag":"app"`,
		at+`"a":"`+strings.Repeat("x", 1024)+`","b":"kept","tag":"app","tags":["_truncated"]`)
}

func TestTheParserLosesNoFieldOfTheRecord(t *testing.T) {
	n, address := listen(t, "parser = 'json'")
	dial(t, address).send(list{"app", march4, object{"log": `{"same":1,"source":"in"}`, "same": 1, "source": "stdout", "source_original": "x"}})
	wantEvents(t, n, `{"@timestamp":"2026-03-04T09:10:11Z","same":1,"source":"in","source_original":"x","source_original_original":"stdout","tag":"app"`)
}

func TestAnEntryOfAnotherShapeIsKept(t *testing.T) {
	n, address := listen(t, "")
	dial(t, address).send(list{"app", list{"stray", list{march4, object{"log": "next"}}}})
	if got := n.Await("out", 2); !strings.Contains(got[0], `"message":"stray"`) || !strings.Contains(got[0], "_parse_failure") || !strings.Contains(got[1], "next") {
		t.Error(got)
	}
}

func TestAChunkSentAgainKeepsItsIDs(t *testing.T) {
	n, address := listen(t, "")
	same := list{march4, object{"log": "same"}}
	for _, id := range []string{"first", "first", "second"} {
		c := dial(t, address)
		c.send(list{"app", list{same, same}, object{"chunk": id}})
		c.wantAck(id)
	}
	n.Await("out", 6)
	if ids := n.Capture("out").IDs(); ids[0] == ids[1] || !slices.Equal(ids[:2], ids[2:4]) || slices.Contains(ids[:4], ids[4]) {
		t.Error(ids)
	}
}

func TestABadStreamIsClosedAfterItsGoodChunks(t *testing.T) {
	bomb := webtest.Gzip(strings.Repeat("\xc0", 1<<20))
	for cause, bad := range map[string][]byte{
		"not the Forward protocol": []byte(`["app",1,{"log":"as JSON"}]`),
		"record is not a map":      pack(list{"app", march4, "text"}),
		"damaged or cut short":     pack(list{"app", []byte{0x92, 1}, object{"chunk": "bad"}}),
		"other than gzip and zstd": pack(list{"app", []byte{1}, object{"compressed": "lz4"}}),
		"cannot be read":           pack(list{"app", []byte("not gzip"), object{"compressed": "gzip"}}),
		"raise `max_chunk_size`":   pack(list{"app", []byte(bomb), object{"compressed": "gzip"}}),
		"a chunk of more than":     []byte("\x92\xa1t\xdd\xff\xff\xff\xff"),
		"a tag or a chunk id of":   pack(list{strings.Repeat("t", 8<<10), march4, object{"log": "bad"}}),
	} {
		t.Run(cause, func(t *testing.T) {
			n, address := listen(t, "max_chunk_size = '64KiB'")
			c := dial(t, address)
			_, err := c.Write(append(pack(list{"app", march4, object{"log": "good"}, object{"chunk": "good"}}), bad...))
			testkit.Must(t, err)
			c.wantAck("good")
			c.wantClosed()
			wantEvents(t, n, `{"@timestamp":"2026-03-04T09:10:11Z","message":"good","tag":"app"`)
			if !strings.Contains(n.Log.String(), cause) {
				t.Error("the log does not name the cause")
			}
		})
	}
}

func TestASenderThatStallsInAChunkIsClosed(t *testing.T) {
	n, address := listen(t, "stall_timeout = '50ms'")
	c := dial(t, address)
	_, err := io.WriteString(c, "\x93\xa3app")
	testkit.Must(t, err)
	c.wantClosed()
	testkit.Eventually(t, "the count", func() bool { return n.Count("in", "connections_stalled") == 1 })
}

func TestASenderThatLeavesInAChunkIsCounted(t *testing.T) {
	n, address := listen(t, "")
	c := dial(t, address)
	_, err := c.Write(append(pack(list{"app", march4, object{"log": "whole"}}), "\x93\xa3app"...))
	testkit.Must(t, err)
	c.Close()
	testkit.Eventually(t, "the count", func() bool { return n.Count("in", "incomplete_chunks") == 1 })
	wantEvents(t, n, `{"@timestamp":"2026-03-04T09:10:11Z","message":"whole","tag":"app"`)
}

func TestOnlyASenderWithTheSharedKeyIsRead(t *testing.T) {
	n, address := listen(t, "shared_key = 'sesame'")
	for _, key := range []string{"", "wrong", "sesame"} {
		c := dial(t, address)
		helo, err := c.answers.DecodeSlice()
		testkit.Must(t, err)
		digest := func(host any) string {
			return fmt.Sprintf("%x", sha512.Sum512(fmt.Appendf(nil, "salt%s%s%s", host, helo[1].(object)["nonce"], key)))
		}
		if key != "" {
			c.send(list{"PING", "me", "salt", digest("me"), "", ""})
			pong, err := c.answers.DecodeSlice()
			if right := key == "sesame"; err != nil || pong[1] != right || right && pong[4] != digest(pong[3]) {
				t.Fatalf("with the key %s: %v, %v", key, pong, err)
			}
		}
		_, _ = c.Write(pack(list{"app", march4, object{"log": key}, object{"chunk": "c"}})) // it may be closed already
		if key == "sesame" {
			c.wantAck("c")
		} else {
			c.wantClosed()
		}
	}
	wantEvents(t, n, `{"@timestamp":"2026-03-04T09:10:11Z","message":"sesame","tag":"app"`)
	if strings.Contains(n.Log.String(), "sesame") {
		t.Error("the log has the key")
	}
}
