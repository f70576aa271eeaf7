package web

import (
	"io"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// A meter is an endless body that notes the most pages ever in use.
type meter struct {
	class *sizeClass
	mu    sync.Mutex
	most  int
}

func (m *meter) Read(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.most = max(m.most, m.class.memory.Used())
	return len(p), nil
}

// A pacer takes a millisecond for each read.
type pacer struct{ bytes int }

func (p pacer) Read(room []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return min(p.bytes, len(room)), nil
}

func TestOnlyWhatIsSlowerThanTheSteadyRateCountsAgainstAClient(t *testing.T) {
	lag := func(each int) (lag, waited time.Duration) {
		c := newSizeClass(smallBody, 100*pageSize, 1, nil).newBody(0, nil)
		defer c.release()
		synctest.Test(t, func(t *testing.T) { testkit.Must(t, c.fill(t.Context(), pacer{each}, 2000*each, nil)) })
		return time.Duration(c.lag.Load()), c.waited
	}
	if steady, waited := lag(256); steady != 0 || waited <= patience {
		t.Errorf("a steady client lags by %v after %v", steady, waited)
	}
	if trickle, _ := lag(1); trickle <= patience {
		t.Errorf("a trickle lags by only %v", trickle)
	}
}

func TestManyLargeBodiesAllFinishWithinTheLimit(t *testing.T) {
	const size, limit = 8 << 20, 1000
	m := &meter{class: newSizeClass(size, limit*pageSize, 1, nil)}
	var all sync.WaitGroup
	for range 100 {
		all.Go(func() {
			c := m.class.newBody(math.MaxInt64, func() {})
			defer func() { c.release() }()
			for c.fill(t.Context(), m, size, func() {}) != nil { // a starved machine makes any reader slow
				c.release()
				c = m.class.newBody(math.MaxInt64, func() {})
			}
			if n, _ := io.Copy(io.Discard, c.reader()); n != size {
				t.Errorf("got %d bytes", n)
			}
		})
	}
	all.Wait()
	if m.most > limit+size/pageSize || m.class.memory.Used() != 0 {
		t.Errorf("%d pages were in use at once, and %d still are", m.most, m.class.memory.Used())
	}
}
