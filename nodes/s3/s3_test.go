package s3

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/aws"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// These tests need faults, so they use a fake. Those in test/e2e use a real server.

// A fake keeps the text of objects by key.
type fake struct {
	objects    sync.Map
	unanswered atomic.Bool
	stored     func(line string) // called for the lines of a new key
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || aws.PayloadSHA256(body) != r.Header.Get("X-Amz-Content-Sha256") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	var text []byte
	if strings.HasSuffix(r.URL.Path, ".zst") {
		text, _ = zstd.DecodeTo(nil, body) // what is missing shows in the comparison
	} else if unpacked, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		text, _ = io.ReadAll(unpacked)
	}
	if _, replaced := f.objects.Swap(r.URL.Path, string(text)); !replaced && f.stored != nil {
		for line := range strings.Lines(string(text)) {
			f.stored(line)
		}
	}
	if f.unanswered.Load() {
		<-r.Context().Done()
	}
	w.Header().Set("ETag", `"1"`)
}

func (f *fake) all() (keys []string, text string) {
	for key, lines := range f.objects.Range {
		keys, text = append(keys, key.(string)), text+lines.(string)
	}
	return keys, text
}

func serve(t *testing.T, handler http.Handler) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func keysFor(address string) string {
	return "type = 's3'\nbucket = 'b'\naccess_key_id = 'k'\nsecret_access_key = 's'\nobject_age = '1ms'\nendpoint = 'http://" + address + "'\n"
}

const route = "inputs.in.type = 'feed'\nroutes.main.path = 'in => out'\ndrain_timeout = '100ms'\n[outputs.out]\nretry_interval = '10ms'\n"

func testBucket(t testing.TB, address, prefix string) *bucket {
	endpoint, err := transport.ParseAddress("http://" + address)
	testkit.Must(t, err)
	template, err := format.ParseTemplate(prefix)
	testkit.Must(t, err)
	built, err := newBucket(&Options{Bucket: "b", Prefix: *template, Endpoint: &endpoint, Options: aws.Options{AccessKeyID: "k", SecretAccessKey: "s"}},
		component.OutputEnv{Timeouts: component.Timeouts{AckTimeout: testkit.Patience, RetryInterval: time.Millisecond}})
	testkit.Must(t, err)
	return built.(*bucket)
}

func TestSenderContract(t *testing.T) {
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		peer := nodetest.Behind(t, serve(t, &fake{stored: stored}), keysFor)
		peer.Reset, peer.Mute = nil, nil // a store does not look inside an object, so no one event can make it fail
		return peer
	}, Output)
}

func TestAnObjectKeepsItsKeyOverATimeOutAReloadAndAPurge(t *testing.T) {
	server := new(fake)
	server.unanswered.Store(true)
	topology := route + keysFor(serve(t, server)) + "prefix = 'a/'\nack_timeout = '100ms'\n"
	n := nodetest.Start(t, topology, Output)
	ids := n.Feed("in", `{"@timestamp":"2026-03-04T09:00:00.5Z","user":"bob"}`, `{"@timestamp":"2026-03-01T01:00:00+01:00","user":"ann"}`)
	testkit.Eventually(t, "a time-out", func() bool {
		keys, _ := server.all()
		return len(keys) > 0 && strings.Contains(n.Log.String(), "no progress")
	})
	_, err := n.Purge(t.Context(), store.Selection{Query: "user:ann"}, nil)
	testkit.Must(t, err)
	testkit.Eventually(t, "the object to be replaced", func() bool {
		_, text := server.all()
		return !strings.Contains(text, "ann")
	})
	testkit.Must(t, n.Rewrite(strings.Replace(topology, "'a/'", "'b/'\ncompression = 'zstd'", 1)))
	server.unanswered.Store(false)
	n.AwaitDrained("out")
	keys, text := server.all()
	if len(keys) != 1 || !strings.HasPrefix(keys[0], "/b/a/20260301T000000Z_20260304T090000Z_") || !strings.HasSuffix(text, `"skidway_id":"`+ids[0].String()+"\"}\n") {
		t.Errorf("the objects are %q, with %s", keys, text)
	}
}

func TestAProxyGetsTheRequests(t *testing.T) {
	proxy := new(fake)
	n := nodetest.Start(t, route+keysFor(testkit.FreeAddress(t))+"proxy = 'http://"+serve(t, proxy)+"'", Output)
	n.Feed("in", nodetest.Numbered(0, 1)...)
	n.AwaitDrained("out")
	if _, text := proxy.all(); !strings.Contains(text, nodetest.Message(0)) {
		t.Errorf("the proxy got %q", text)
	}
}

func TestAnObjectTooLargeToHoldArrivesWhole(t *testing.T) {
	text := make([]byte, mostHeld+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	for _, suffix := range []string{gzipSuffix, zstdSuffix} {
		server := new(fake)
		o := component.Object{Partition: " " + suffix, Lines: io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text)))}
		testkit.Must(t, testBucket(t, serve(t, server), "").Put(t.Context(), o))
		if _, got := server.all(); got != string(text) {
			t.Errorf("%s: %d of %d bytes arrived", suffix, len(got), len(text))
		}
	}
}

func TestAPageThatIsNotS3DeliversNothing(t *testing.T) {
	b := testBucket(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html></html>") })), "")
	if b.Put(t.Context(), component.Object{Partition: " " + gzipSuffix, Lines: io.NewSectionReader(strings.NewReader("{}\n"), 0, 3)}) == nil {
		t.Error("the object counts as stored")
	}
	if _, err := b.List(t.Context(), nil); err == nil {
		t.Error("the bucket counts as empty")
	}
}

func TestAListingHasPagesAndLeavesOutOtherPrefixes(t *testing.T) {
	const name = "20260304T090000Z_20260304T090000Z_n.jsonl.gz"
	pages := map[string]string{
		"":     "<IsTruncated>true</IsTruncated><NextContinuationToken>a+b=</NextContinuationToken><Contents><Key>logs/one+host/" + name + "</Key></Contents>",
		"a+b=": "<Contents><Key>logs/two/" + name + "</Key></Contents><Contents><Key>logs/two/deeper/" + name + "</Key></Contents><Contents><Key>logs/two/notes</Key></Contents>",
	}
	b := testBucket(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "<ListBucketResult><EncodingType>url</EncodingType>", pages[r.FormValue("continuation-token")], "</ListBucketResult>")
	})), "logs/{@host}/")
	var got []string
	others, err := b.List(t.Context(), func(f component.ArchiveFile) { got = append(got, strings.TrimSuffix(f.Name, name)) })
	if err != nil || others != 1 || fmt.Sprint(got) != "[logs/one host/ logs/two/]" {
		t.Errorf("got %q and %d others, %v", got, others, err)
	}
}

// A cutWriter breaks its connection after some bytes.
type cutWriter struct{ http.ResponseWriter }

func (c cutWriter) Write(p []byte) (int, error) {
	_, _ = c.ResponseWriter.Write(p[:min(len(p), 100)])
	_ = http.NewResponseController(c.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

func TestADownloadGoesOnWhereItBrokeOff(t *testing.T) {
	text := strings.Join(nodetest.Numbered(0, 100), "\n")
	b := testBucket(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(cutWriter{w}, r, "", time.Time{}, strings.NewReader(text))
	})), "")
	object, err := b.opener("o", int64(len(text)))(t.Context())
	testkit.Must(t, err)
	defer object.Close()
	if got, err := io.ReadAll(object); err != nil || string(got) != text {
		t.Errorf("got %d of %d bytes, %v", len(got), len(text), err)
	}
}

func TestAmazonsAddressFollowsTheBucketAndTheRegion(t *testing.T) {
	for want, o := range map[string][2]string{
		"https://logs.s3.eu-west-1.amazonaws.com/":     {"logs", "eu-west-1"},
		"https://s3.eu-west-1.amazonaws.com/my.logs/":  {"my.logs", "eu-west-1"},
		"https://logs.s3.cn-north-1.amazonaws.com.cn/": {"logs", "cn-north-1"},
	} {
		if got := urlOf(addressOf(&Options{Bucket: o[0]}, o[1])); got.String() != want {
			t.Errorf("got %s, want %s", &got, want)
		}
	}
}

func FuzzAnyValueMakesAKeyThatIsTakenAndFoundAgain(f *testing.F) {
	for _, seed := range []string{"web", "", "..", "a/b", "\xff\x00", strings.Repeat("é", 700), strings.Repeat("\xff", 200)} {
		f.Add(seed)
	}
	b := testBucket(f, "127.0.0.1:1", "logs/{app}/{app}{app}/")
	pattern := b.options.Prefix.PathPattern(regexp.QuoteMeta)
	f.Fuzz(func(t *testing.T, value string) {
		batch := event.NewBatch()
		e := batch.Add(event.ID{})
		e.Set(event.NameOf("app"), batch.PutString(value))
		at := time.Unix(1e9, 0).UTC()
		key := keyOf(component.Object{Partition: string(b.Partition(nil, e)), Name: "n", Earliest: at, Latest: at})
		prefix, times, ours := parseKey(key)
		_, _, fits := pattern.Match(prefix)
		if !ours || !fits || !times.Contains(at) || len(key) > 1024 || !utf8.ValidString(key) || path.Clean(key) != key {
			t.Errorf("the key is %q", key)
		}
	})
}

func FuzzAnswers(f *testing.F) {
	f.Add("<ListBucketResult><EncodingType>url</EncodingType><Contents><Key>a%2B/20260304T090000Z_20260304T090000Z_n.jsonl.gz</Key><Size>1</Size></Contents></ListBucketResult>")
	f.Add("<Error><Code>No\nSuchBucket</Code></Error>")
	f.Fuzz(func(t *testing.T, body string) {
		page, _ := readListing(strings.NewReader(body))
		for _, object := range page.Contents {
			if prefix, _, _ := parseKey(object.Key); !strings.HasPrefix(object.Key, prefix) {
				t.Errorf("%q has the prefix %q", object.Key, prefix)
			}
		}
		if text := refusalOf(&web.Reply{Status: http.StatusNotFound, Body: []byte(body)}).Error(); len(text) > 200 || strings.Contains(text, "\n") {
			t.Errorf("the error is %q", text)
		}
	})
}
