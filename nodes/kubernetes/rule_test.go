package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter"
)

func newPipeline(t *testing.T, keys string) (*filter.Pipeline, error) {
	table, err := option.ParseTOML("test.toml", []byte("rules = [{ type = 'kubernetes', "+keys+" }]"))
	testkit.Must(t, err)
	return filter.NewPipeline(table, filter.Env{Rules: []filter.RuleType{Rule}})
}

func TestMistakesInOptionsAreNamed(t *testing.T) {
	for keys, want := range map[string]string{
		"wait = '1s'":             "`node` is missing",
		"node = ''":               "node",
		"node = 'a,b=c'":          "a node's name",
		"node = 'a', target = ''": "must name a field",
		"node = 'a', annotations = 'example.com/*'":                    "no patterns",
		"node = 'a', address = 'tcp://127.0.0.1:1'":                    "https://",
		"node = 'a', address = 'http://127.0.0.1:1', token_file = 't'": "unencrypted",
	} {
		if _, err := newPipeline(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

// A real server sends a bookmark only once a minute, and no garbage, so this one is a fake.
func TestTheWatchResumesFromABookmarkAndListsAfterGarbage(t *testing.T) {
	replies := []string{
		`{"kind":"PodList","metadata":{"resourceVersion":"5"},"items":null}`,
		`{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}}{"type":"ADDED","obj`,
		`<html>`,
		`{"items":[],"metadata":{"resourceVersion":"12"}}`,
		`{"type":"ERROR","object":{"kind":"Status","metadata":{},"status":"Failure","code":410}}`,
	}
	var asked testkit.Buffer
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q := r.URL.Query()
		fmt.Fprintln(&asked, r.URL.Path, q.Get("fieldSelector"), q.Get("resourceVersion"), q["allowWatchBookmarks"], r.Header["Authorization"])
		if i := int(count.Add(1)) - 1; i < len(replies) {
			fmt.Fprint(w, replies[i])
		} else {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	keys := fmt.Sprintf("node = 'n', wait = '0s', address = '%s/prefix/'", server.URL)
	_, err := newPipeline(t, keys) // as `check` does, and it must ask nothing
	testkit.Must(t, err)
	p, err := newPipeline(t, keys)
	testkit.Must(t, err)
	testkit.Must(t, p.Open(nil))
	testkit.Eventually(t, "every reply", func() bool { return len(asked.Lines()) > len(replies) })
	b := testkit.Batch(t, `{"message":"of no pod"}`, `{"namespace":"a","pod":"b"}`)
	p.Run(b)
	p.Close(nil)
	if got := testkit.JSON(b); !slices.Equal(got, []string{`{"message":"of no pod"}`, `{"namespace":"a","pod":"b","tags":["_rule_failure"]}`}) {
		t.Errorf("got %s", got)
	}
	var want []string
	for _, request := range []string{"0 []", "5 [true]", "9 [true]", "0 []", "12 [true]", "0 []"} {
		want = append(want, "/prefix/api/v1/pods spec.nodeName=n "+request+" []")
	}
	if !slices.Equal(asked.Lines(), want) {
		t.Errorf("asked:\n%s", asked.String())
	}
}

func TestOwner(t *testing.T) {
	created := time.Date(2026, 3, 4, 9, 10, 0, 0, time.UTC)
	due := fmt.Sprint(created.Unix()/60 - 2)
	for controller, want := range map[string]string{
		"ReplicaSet my-cart-7d9c5": "Deployment my-cart", "ReplicaSet my-cart": "ReplicaSet my-cart", "StatefulSet db-7d9c5": "StatefulSet db-7d9c5",
		"Job db-backup-" + due: "CronJob db-backup", "Job backup-20260304": "Job backup-20260304", "Job " + due: "Job " + due,
	} {
		kind, name, _ := strings.Cut(controller, " ")
		var o podObject
		testkit.Must(t, json.Unmarshal(fmt.Appendf(nil, `{"metadata":{"creationTimestamp":%q,"labels":{"pod-template-hash":"7d9c5"},
			"ownerReferences":[{"kind":"Other","name":"x"},{"kind":%q,"name":%q,"controller":true}]}}`, created.Format(time.RFC3339), kind, name), &o))
		if kind, name := o.owner(); kind+" "+name != want {
			t.Errorf("%s gave %s %s", controller, kind, name)
		}
	}
}

func TestADescriptionLeavesOutWhatIsTooLargeAndSaysSo(t *testing.T) {
	var o podObject
	o.Metadata.Annotations = map[string]string{"a": strings.Repeat("x", maxDescription), "b": "fits", "c": "not listed"}
	const want = `{"uid":"","node":"","annotations":{"b":"fits"},"truncated":true}`
	if got := newPod(&o, []string{"a", "b"}).appendJSON(nil, []byte("app")); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestTheUIDIsTakenOnlyFromThePodsOwnPath(t *testing.T) {
	for path, want := range map[string]string{
		"file://n/var/log/pods/shop_db-0_1a-2b/app/0.log.20260304-091011": "1a-2b",
		"file://n/var/log/pods/shop_db-01_1a-2b/app/0.log":                "",
		"file://n/var/log/containers/db-0_shop_app-1a2b.log":              "",
		"": "",
	} {
		if got := uidInPath([]byte(path), []byte("shop"), []byte("db-0")); string(got) != want {
			t.Errorf("%s gave %q", path, got)
		}
	}
}

func podOf(name, uid string) *pod { return &pod{namespace: "shop", name: name, uid: uid, logUID: uid} }

func refOf(name, uid string) podRef { return podRef{[]byte("shop"), []byte(name), []byte(uid)} }

func TestDeletedPodsAreBoundedAndThoseBeingReadStay(t *testing.T) {
	c := newCache(3, 0)
	c.replace([]*pod{podOf("db", "old"), podOf("idle", "1")})
	c.replace([]*pod{podOf("db", "new")})
	for i := range 100 {
		if c.find(refOf("db", "old")) == nil {
			t.Fatalf("the pod that is being read went after %d others", i)
		}
		c.put(podOf(fmt.Sprint("job", i), "1"), true)
	}
	if c.find(refOf("idle", "1")) != nil || len(c.deleted) != 3 || len(c.byName) != 3 {
		t.Errorf("%d deleted pods and %d names are kept", len(c.deleted), len(c.byName))
	}
	if c.find(refOf("db", "")).uid != "new" || c.find(podRef{namespace: []byte("other"), name: []byte("db")}) != nil {
		t.Error("a name led to the wrong pod")
	}
}

// The clock is synctest's, so the times are exact.
func TestWaitsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := newCache(1, 5*time.Second), time.Now()
		time.AfterFunc(time.Second, func() { c.put(podOf("late", "1"), false) })
		if c.await(refOf("late", "1")) == nil || time.Since(began) != time.Second {
			t.Errorf("a pod that came after 1s took %s", time.Since(began))
		}

		waited := func(name func(int) string) (total time.Duration) {
			time.Sleep(time.Minute)
			for i := range 2 * maxMissing {
				began := time.Now()
				c.await(refOf(name(i), ""))
				total += time.Since(began)
				time.Sleep(10 * time.Millisecond)
			}
			return total
		}
		if total := waited(func(int) string { return "never" }); total != 5*time.Second {
			t.Errorf("one unknown pod cost %s", total)
		}
		began = time.Now().Add(time.Minute)
		if total := waited(func(i int) string { return fmt.Sprint(i) }); total > 5*time.Second+time.Since(began)/5 || len(c.missing) > maxMissing {
			t.Errorf("many unknown pods cost %s of %s, and %d are noted", total, time.Since(began), len(c.missing))
		}
	})
}

func TestAnObjectPastTheLimitIsRefused(t *testing.T) {
	_, _, err := newDecoder(strings.NewReader(`{"type":"` + strings.Repeat("x", maxObject))).change()
	if !errors.Is(err, errMalformed) {
		t.Errorf("got %v", err)
	}
}

func FuzzReplies(f *testing.F) {
	const object = `{"metadata":{"name":"a","resourceVersion":"1","labels":{"k":"\ud800"},"annotations":{"a":"\n"},` +
		`"ownerReferences":[{"kind":"Job","name":"j-1","controller":true}]},"spec":{"containers":[{"name":"app","image":"i"}]}}`
	f.Add(`{"metadata":{"resourceVersion":"1"},"items":[` + object + `]}`)
	f.Add(`{"type":"ADDED","object":` + object + `}{"type":"ERROR","object":{"code":410}}`)
	f.Fuzz(func(t *testing.T, reply string) {
		check := func(o *podObject) {
			if got := newPod(o, []string{"a"}).appendJSON(nil, []byte("app")); !json.Valid(got) {
				t.Errorf("not JSON: %s", got)
			}
		}
		_, _ = newDecoder(strings.NewReader(reply)).list(check)
		for changes := newDecoder(strings.NewReader(reply)); ; {
			_, o, err := changes.change()
			if err != nil {
				return
			}
			check(o)
		}
	})
}
