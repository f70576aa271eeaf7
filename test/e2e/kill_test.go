package e2e

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// A member is a process that can be started again.
type member struct {
	start func() *testkit.Process
	*testkit.Process
}

func newMember(start func() *testkit.Process) *member { return &member{start, start()} }

func twoBrokers(t *testing.T) *site {
	return readySite(t, "two-brokers", "A_FRONT", "A_BACK", "B_FRONT", "B_BACK")
}

func (s *site) node(name string) *member {
	return newMember(func() *testkit.Process { return s.start("--node", name) })
}

func (s *site) indexer(name string) *member {
	own := *s
	own.env = append(slices.Clone(s.env), "INDEXER="+name)
	return newMember(func() *testkit.Process { return own.start("--node", "indexer", "--data-dir", name+".data") })
}

func TestNothingIsLostWhenEveryProcessIsKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	s := twoBrokers(t)
	w, archive := s.startWriter(300), s.newArchive()
	members := []*member{
		s.node("collector"), s.node("broker-a"), s.indexer("one"), s.indexer("two"),
		newMember(func() *testkit.Process {
			return testkit.Start(t, skidwayBroker, "--frontend", s.variable("B_FRONT"), "--backend", s.variable("B_BACK"))
		}),
	}
	const rounds = 6
	r := rand.New(rand.NewPCG(1, 2))
	for range rounds {
		archive.awaitProgress(w)
		for _, i := range r.Perm(len(members)) {
			time.Sleep(time.Duration(r.IntN(200)) * time.Millisecond)
			if members[i].HasExited() {
				t.Fatalf("%s ended by itself", members[i].Cmd)
			}
			members[i].Kill()
			members[i].Process = members[i].start()
		}
	}
	lines := w.stop(t)
	archive.await(lines)
	t.Logf("%d lines through %d kills: %d repeats, %d torn lines", lines, rounds*len(members), archive.repeats, archive.torn)
}

func TestIndexersComeAndGoUnderLoad(t *testing.T) {
	s := twoBrokers(t)
	w, archive := s.startWriter(100), s.newArchive()
	for _, name := range []string{"collector", "broker-a", "broker-b"} {
		s.node(name)
	}
	first := s.indexer("first")
	archive.awaitProgress(w)
	s.indexer("second")
	testkit.Eventually(t, "the new indexer to get a share", func() bool { return archive.writtenBy("-second-") > 0 })
	if code := first.Stop(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	archive.awaitProgress(w)
	archive.await(w.stop(t))
	if archive.repeats+archive.torn > 0 {
		t.Errorf("a clean stop made %d repeats and %d torn lines", archive.repeats, archive.torn)
	}
}

func TestBrokerlessBalancingSurvivesAnIndexer(t *testing.T) {
	s := readySite(t, "load-balancing", "INDEXER_1", "INDEXER_2")
	w, archive := s.startWriter(100), s.newArchive()
	s.node("collector")
	s.node("indexer-1")
	second := s.node("indexer-2")
	testkit.Eventually(t, "both to get a share", func() bool { return archive.writtenBy("/1-") > 0 && archive.writtenBy("/2-") > 0 })
	second.Kill()
	before := archive.writtenBy("/1-")
	testkit.Eventually(t, "the first to carry on", func() bool { return archive.writtenBy("/1-") > before+1000 })
	second.start() // it has events in its journal
	archive.await(w.stop(t))
}

func TestFilterPoolBehindABroker(t *testing.T) {
	python, s := needPython(t), readySite(t, "filter-pool", "POOL_FRONT", "POOL_BACK")
	text, err := os.ReadFile(s.file)
	testkit.Must(t, err)
	testkit.WriteFile(t, s.file, strings.Replace(string(text), "[outputs.archive]", "[outputs.archive]\nid_field = 'id'", 1))
	worker := func() *testkit.Process {
		return testkit.Start(t, python, testkit.Root("examples", "filters", "python", "filter.py"), s.variable("POOL_BACK"))
	}
	w, archive := s.startWriter(10), s.newArchive()
	awaitRunning(t, s.start())
	if archive.count() > 0 {
		t.Error("events passed with no worker")
	}
	first := worker()
	archive.awaitProgress(w)
	worker()
	first.Kill()
	archive.awaitProgress(w)
	archive.await(w.stop(t))
	if archive.repeats > 0 {
		t.Errorf("%d repeats", archive.repeats)
	}
}
