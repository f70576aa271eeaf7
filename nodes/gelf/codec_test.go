package gelf

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

const testLimit = 4096

func newTestInput(t testing.TB) (*input, *component.Builder) {
	records := &component.Records{MaxEventSize: testLimit, Report: observe.Discard()}
	in := &input{chunks: newAssembler(time.Hour, records.Report)}
	t.Cleanup(in.chunks.close)
	return in, records.NewBuilder("udp://peer")
}

func datagram(data []byte) socket.Record {
	return socket.Record{Data: data, Peer: &socket.Peer{Host: "peer"}}
}

func compressed(how, text string) []byte {
	return (&packer{outputOptions: &outputOptions{Compression: how}}).compress([]byte(text))
}

// only returns the builder's one event, without the fields that inputs add.
func only(t *testing.T, b *component.Builder) event.Event {
	t.Helper()
	batch := b.Take()
	if batch.Len() != 1 {
		t.Fatalf("got %d events", batch.Len())
	}
	e := batch.At(0)
	e.Delete(event.Source)
	if bytes.Compare(e.Text(event.Timestamp), []byte("2020")) > 0 {
		e.Delete(event.Timestamp)
	}
	return e
}

func TestMessagesBecomeEvents(t *testing.T) {
	for message, want := range map[string]string{
		`{"version":"1.1","host":"h","short_message":"s","full_message":"a\nb","timestamp":1385053862.3072,"level":1,"_n":9.10,"_version":"v"}`: `{"host":"h","message":"s","full_message":"a\nb","@timestamp":"2013-11-21T17:11:02.307200Z","level":1,"n":9.10,"version":"v"}`,

		`{"host":"h","_host":"g","short_message":"s","_message":"m","_":1,"__a":2,"_a":3}`: `{"host":"h","_host":"g","message":"s","_message":"m","_":1,"__a":2,"a":3}`,
		`{"short_message":"s","message":"m","_o":{"k":[true,null]}}`:                       `{"short_message":"s","message":"m","o":{"k":[true,null]}}`,

		`{"timestamp":"1000000000"}` + "\n\x00": `{"@timestamp":"2001-09-09T01:46:40.000000Z"}`,
		`{"timestamp":1385053862307}`:           `{"@timestamp":"2013-11-21T17:11:02.307Z"}`,
		`{"timestamp":201311211711}`:            `{"@timestamp":"2013-11-21T17:11:00Z"}`,
		"{\"short_message\":\"a\tb\n,}\\\"\",\"host\":\"h\",\"_l\":[1, ],\"level\":3,\n}": `{"message":"a\tb\n,}\"","host":"h","l":[1],"level":3}`,
		`{"a":1,,}`:           `{"message":"{\"a\":1,,}","tags":["_parse_failure"]}`,
		`{"timestamp":"NaN"}`: `{"timestamp":"NaN"}`,
		`x is not JSON`:       `{"message":"x is not JSON","tags":["_parse_failure"]}`,
	} {
		for _, data := range [][]byte{[]byte(message), compressed("gzip", message), compressed("zlib", message)} {
			in, b := newTestInput(t)
			in.addDatagram(b, datagram(data))
			if got := only(t, b).String(); got != want {
				t.Errorf("%q\n got %s\nwant %s", data, got, want)
			}
		}
	}
}

func TestStoredRecordDisplacesFullMessage(t *testing.T) {
	in, b := newTestInput(t)
	b.StoreFullMessage = true
	const message = `{"short_message":"s","full_message":"trace"}`
	in.addDatagram(b, datagram([]byte(message)))
	if e := only(t, b); string(e.Text(event.FullMessage)) != message || string(e.Text(displacedField)) != "trace" {
		t.Errorf("got %s", e)
	}
}

func TestOversizeAndDamagedMessagesAreKeptAndTagged(t *testing.T) {
	whole := compressed("gzip", `{"short_message":"s"}`)
	for name, data := range map[string][]byte{
		"oversize":    compressed("zlib", `{"short_message":"`+strings.Repeat("a", 8<<20)+`"}`),
		"no checksum": whole[:len(whole)-6],
	} {
		in, b := newTestInput(t)
		in.addDatagram(b, datagram(data))
		if e := only(t, b); !bytes.Contains(e.Text(event.Tags), []byte(event.TagTruncated)) || e.Batch().Size() > 2*testLimit {
			t.Errorf("%s: got %.200s", name, e)
		}
	}
}

func TestChunksJoinInAnyOrderWithRepeats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	in, b := newTestInput(t)
	var datagrams [][]byte
	var want []string
	for id := range 50 {
		text := strings.Repeat(string(rune('a'+id%26)), 20+id*9)
		parts := slices.Collect(slices.Chunk([]byte(`{"short_message":"`+text+`"}`), 7))
		for i, part := range parts {
			datagrams = append(datagrams, chunk{uint64(id), i, len(parts), part}.append(nil))
		}
		datagrams, want = append(datagrams, datagrams[len(datagrams)-1]), append(want, text)
	}
	random.Shuffle(len(datagrams), func(i, j int) { datagrams[i], datagrams[j] = datagrams[j], datagrams[i] })
	for _, data := range datagrams {
		in.addDatagram(b, datagram(data))
	}
	var got []string
	for _, e := range b.Take().All() {
		got = append(got, string(e.Text(event.Message)))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %d of %d messages, or the wrong ones", len(got), len(want))
	}
}

func TestIncompleteMessagesAreBoundedAndCounted(t *testing.T) {
	report := observe.Discard()
	a := newAssembler(time.Hour, report)
	const messages = 10000
	for id := range uint64(messages) {
		a.add(nil, "peer", chunk{id, 0, mostChunks, make([]byte, 8000)})
		if a.held > mostHeld {
			t.Fatalf("holds %d bytes", a.held)
		}
	}
	if _, complete := a.add(nil, "other", chunk{1, 0, 1, []byte("{}")}); !complete {
		t.Error("a full assembler took no new message")
	}
	a.close()
	if report.Counts()["dropped_incomplete"] != messages || a.held != 0 {
		t.Errorf("counted %v, holds %d", report.Counts(), a.held)
	}

	a = newAssembler(time.Millisecond, report)
	a.add(nil, "peer", chunk{1, 0, 2, nil})
	testkit.Eventually(t, "the timeout", func() bool { return report.Counts()["dropped_incomplete"] == messages+1 })
}

func encode(b *event.Batch) []byte {
	var enc encoder
	enc.prepare(b)
	return enc.append(nil, b.At(0))
}

func TestEventsBecomeMessages(t *testing.T) {
	for object, want := range map[string]string{
		`{"message":"m","host":"h","@timestamp":"2013-11-21T17:11:02.3072Z","level":3,"full_message":"f"}`: `"short_message":"m","host":"h","timestamp":1385053862.3072,"full_message":"f","level":3`,
		`{"message":" ","host":{"name":"h"},"@timestamp":"soon"}`:                                          `"_message_":" ","_host_":"{\"name\":\"h\"}","_at_timestamp":"soon","host":"h","short_message":"-","level":6`,
		`{"message":"m","host":"h","id":1,"ok":true,"none":null,"list":[1],"source":"s","@source":"t"}`:    `"short_message":"m","host":"h","_id_":1,"_ok":"true","_none":"null","_list":"[1]","_source_":"s","_at_source":"t","level":6`,
		`{"message":"m","host":"h","a b":1,"a_b":2,"a/b":3,"a_b_2":4}`:                                     `"short_message":"m","host":"h","_a_b_3":1,"_a_b":2,"_a_b_4":3,"_a_b_2":4,"level":6`,
		`{"message":"m","host":"h","severity":"err"}`:                                                      `"short_message":"m","host":"h","_severity":"err","level":3`,
		`{"message":"m","host":"h","level":"WARN","severity":"err"}`:                                       `"short_message":"m","host":"h","_level_":"WARN","_severity":"err","level":3`,
		`{"method":"GET","path":"/a","status":200}`:                                                        `"_method":"GET","_path":"/a","_status":200,"host":"HOST","short_message":"GET /a 200","level":6`,
		`{"n":1,"@metadata":{"a":1}}`:                                                                      `"_n":1,"host":"HOST","short_message":"{\"n\":1}","level":6`,
		`{"message":"m","host":"h","level":30}`:                                                            `"short_message":"m","host":"h","_level_":30,"level":6`,
	} {
		want = `{"version":"1.1",` + strings.Replace(want, "HOST", string(hostname), 1) + "}"
		if got := string(encode(testkit.Batch(t, object))); got != want {
			t.Errorf("%s\n got %s\nwant %s", object, got, want)
		}
	}
}

const typical = `{"version":"1.1","host":"web-1","short_message":"GET /index.html 200","timestamp":1385053862.307,"level":6,"_app":"nginx","_status":200}`

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	_, b := newTestInput(t)
	var d decoder
	r := datagram([]byte(typical))
	if n := testing.AllocsPerRun(1000, func() { d.add(b, r) }); n > 0 {
		t.Errorf("decoding allocates %v times", n)
	}
	var enc encoder
	enc.prepare(b.Batch())
	buffer := make([]byte, 0, 1024)
	if n := testing.AllocsPerRun(1000, func() { enc.append(buffer, b.Batch().At(0)) }); n > 0 {
		t.Errorf("encoding allocates %v times", n)
	}
}

// Whatever arrives makes a valid event, and that makes a legal message with as
// many fields.
func FuzzDatagram(f *testing.F) {
	f.Add([]byte(typical))
	f.Add([]byte(`{"_id":1,"id_":2,"":3,"_":4,"é":5,"level":"x"}`))
	f.Add(compressed("gzip", typical))
	f.Add(chunk{1, 0, 1, compressed("zlib", typical)}.append(nil))
	legal := regexp.MustCompile(`^(version|host|short_message|full_message|timestamp|level|_[\w.-]+)$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		in, b := newTestInput(t)
		in.addDatagram(b, datagram(data))
		if b.Empty() {
			return
		}
		batch := b.Take()
		var message map[string]json.RawMessage
		if err := json.Unmarshal(encode(batch), &message); err != nil || !batch.Valid() || len(message) <= len(batch.At(0).Fields()) {
			t.Fatalf("%s became %s: %v", batch.At(0), encode(batch), err)
		}
		for name := range message {
			if !legal.MatchString(name) || name[0] == '_' && reserved[name[1:]] {
				t.Fatalf("sent a field called %q", name)
			}
		}
	})
}
