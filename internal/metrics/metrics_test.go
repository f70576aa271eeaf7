package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func get(s *Server, path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	s.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

func TestAScrapeNamesCountersAndAddsUpBuckets(t *testing.T) {
	text := get(NewServer(func(s Scrape) {
		s = s.Component("input", "a\xff", map[string]int64{"events": 1, "dropped_at_stop": 2, "open_files": 3, "header_rows": 4}, 5)
		s.Histogram("answer", "Time to an answer.", []time.Duration{time.Second, time.Minute}, []int64{1, 2, 4}, time.Hour)
	}, nil), "/metrics").Body.String()
	for _, want := range []string{
		`skidway_input_received_events_total{input="a�"} 1`,
		`skidway_input_dropped_events_total{input="a�",reason="at_stop"} 2`,
		`skidway_input_open_files{input="a�"} 3`,
		`skidway_input_header_rows_total{input="a�"} 4`,
		`skidway_component_faults{kind="input",name="a�"} 5`,
		`skidway_answer_seconds_bucket{input="a�",le="60"} 3`,
		`skidway_answer_seconds_bucket{input="a�",le="+Inf"} 7`,
		`skidway_answer_seconds_sum{input="a�"} 3600`,
	} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
}

func TestAProcessThatIsNotReadySaysWhyAndIsStillHealthy(t *testing.T) {
	s := NewServer(func(Scrape) {}, func() error { return errors.New("starting") })
	if reply := get(s, "/readyz"); reply.Code != http.StatusServiceUnavailable || reply.Body.String() != "starting\n" {
		t.Errorf("/readyz: %d %q", reply.Code, reply.Body)
	}
	if reply := get(s, "/healthz"); reply.Code != http.StatusOK {
		t.Errorf("/healthz: %d", reply.Code)
	}
}
