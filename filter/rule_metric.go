package filter

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

type metricOptions struct {
	Kind      string      `key:"kind" default:"counter" oneof:"counter,histogram" help:"The kind of metric. Its name is the rule's name."`
	Field     fieldName   `key:"field" help:"The number that a histogram measures, or that a counter adds in place of 1."`
	Labels    []fieldName `key:"labels" help:"The fields whose values tell its series apart."`
	Buckets   []float64   `key:"buckets" help:"A histogram's upper bounds. The default is Prometheus's, from 0.005 to 10."`
	MaxSeries int         `key:"max_series" default:"1000" min:"1" max:"100000" help:"The most series. Events of any other are counted with _other for every label."`
	Help      string      `key:"help" default:"Made from events by a metric rule." help:"What the metric means."`
}

const (
	// otherLabel stands for every label of the events past max_series.
	otherLabel   = "_other"
	maxLabelSize = 256
)

var (
	metricName     = lazyRegexp(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	reservedMetric = lazyRegexp(`^(skidway|go|process|promhttp)_`)
	notInLabel     = lazyRegexp(`[^a-zA-Z0-9]+`)
	defaultBuckets = []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
)

// A Metric is what a metric rule has counted.
type Metric struct {
	Name   string   `json:"name"`
	Help   string   `json:"help"`
	Labels []string `json:"labels"`
	// Buckets is nil for a counter.
	Buckets []float64 `json:"buckets"`
	Series  []Series  `json:"series"`
}

// A Series is a Metric's figures for one value of each label.
type Series struct {
	Labels []string `json:"labels"`
	Sum    float64  `json:"sum"`
	// Counts has the events in each bucket of a histogram, and then those above them.
	Counts []uint64 `json:"counts"`
}

type metric struct {
	Metric
	value     *event.Ref
	labels    []wellknown.Field
	maxSeries int

	// mu guards the map and the figures of every series.
	mu     sync.Mutex
	series map[string]*series // by the labels' values, each followed by a zero byte
}

type series struct {
	Series
	// add takes a float's bits. It is made once, so that an event allocates nothing.
	add func(uint64)
}

func newMetric(o *metricOptions, env RuleEnv) (r Rule, _ error) {
	m := &metric{Metric: Metric{Name: env.self.name, Help: o.Help, Buckets: o.Buckets}, maxSeries: o.MaxSeries, series: map[string]*series{}}
	if o.Field != "" {
		m.value, r.readsRedacted = new(o.Field.ref()), []event.Ref{o.Field.ref()}
	}
	if o.Kind == "histogram" && len(o.Buckets) == 0 {
		m.Buckets = defaultBuckets
	}
	for _, name := range o.Labels {
		field := wellknown.NewField(string(name))
		label := strings.Trim(notInLabel().ReplaceAllString(field.Path(), "_"), "_")
		if !metricName().MatchString(label) || label == "le" || slices.Contains(m.Labels, label) {
			return r, option.At("labels", fmt.Errorf("`%s` gives no label of its own; copy it to another field with a `set` rule", name))
		}
		m.labels, m.Labels = append(m.labels, field), append(m.Labels, label)
	}
	r.metric, r.Apply, r.Open = m, m.apply, func() error { return nil } // Open has it kept over reloads
	r.ReadOnly, r.Remembers, r.neverClaims = true, true, true
	return r, o.check(m)
}

func (o *metricOptions) check(m *metric) error {
	switch {
	case !metricName().MatchString(m.Name):
		return option.At("name", errors.New(`must be the metric's name, of letters, digits and _, such as "http_requests_total"`))
	case reservedMetric().MatchString(m.Name):
		return option.At("name", errors.New("begins like the node's own metrics; choose another"))
	case o.Kind == "histogram" && m.value == nil:
		return errors.New("a histogram needs the `field` that it measures")
	case o.Kind == "counter" && len(o.Buckets) > 0:
		return option.At("buckets", errors.New(`is only for kind = "histogram"`))
	case !slices.IsSorted(o.Buckets) || len(slices.Compact(slices.Clone(o.Buckets))) < len(o.Buckets):
		return option.At("buckets", errors.New("must rise"))
	}
	return nil
}

func (m *metric) apply(run *Run, e event.Event) Outcome {
	value := 1.0
	if m.value != nil || len(m.labels) > 0 {
		e = run.redacted(e, run.place.Outputs)
	}
	if m.value != nil {
		kind, text, exists := m.value.Get(e)
		if !exists || kind == event.Null {
			return Unchanged
		}
		_, isNumber := parseDecimal(text)
		number, err := strconv.ParseFloat(string(text), 64)
		if !isNumber || err != nil || number < 0 && m.Buckets == nil {
			return run.Fail("the field is no number that the metric can take")
		}
		value = number
	}
	key := run.text[:0]
	for i := range m.labels {
		if kind, text, _ := m.labels[i].Get(e); kind != event.Null {
			key = appendLabel(key, component.Cut(text, maxLabelSize))
		}
		key = append(key, 0)
	}
	run.text, run.kept = key, append(run.kept, deferredCall{m.seriesOf(key).add, math.Float64bits(value)})
	return Unchanged
}

func appendLabel(key, value []byte) []byte {
	if !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0 {
		value = bytes.ToValidUTF8(bytes.ReplaceAll(value, []byte{0}, []byte{0xff}), []byte("\uFFFD"))
	}
	return append(key, value...)
}

func (m *metric) seriesOf(key []byte) *series {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.series[string(key)]
	if s == nil && len(m.series) >= m.maxSeries {
		key = key[:0]
		for range m.labels {
			key = append(key, otherLabel+"\x00"...)
		}
		s = m.series[string(key)]
	}
	if s == nil {
		s = m.newSeries(string(key))
	}
	return s
}

func (m *metric) newSeries(key string) *series {
	s := &series{Series: Series{Labels: strings.Split(key, "\x00")[:len(m.labels)], Counts: make([]uint64, len(m.Buckets)+1)}}
	s.add = func(bits uint64) {
		value := math.Float64frombits(bits)
		bucket, _ := slices.BinarySearch(m.Buckets, value)
		m.mu.Lock()
		defer m.mu.Unlock()
		s.Sum = max(-math.MaxFloat64, min(s.Sum+value, math.MaxFloat64))
		s.Counts[bucket]++
	}
	m.series[key] = s
	return s
}

func (m *metric) read() Metric {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.Metric
	for _, key := range slices.Sorted(maps.Keys(m.series)) {
		s := m.series[key]
		now.Series = append(now.Series, Series{s.Labels, s.Sum, slices.Clone(s.Counts)})
	}
	return now
}

// Metrics returns what the pipeline's metric rules have counted.
func (p *Pipeline) Metrics() (all []Metric) {
	for _, r := range p.persistent {
		if m := r.persistent.metric; m != nil {
			all = append(all, m.read())
		}
	}
	return all
}

// SeriesNames returns the names that the metric has in a scrape.
func (m Metric) SeriesNames() []string {
	if m.Buckets == nil {
		return []string{m.Name}
	}
	return []string{m.Name, m.Name + "_bucket", m.Name + "_sum", m.Name + "_count"}
}

// ResetMetrics has the pipeline's metric rules forget their series.
func (p *Pipeline) ResetMetrics() {
	for _, r := range p.persistent {
		if m := r.persistent.metric; m != nil {
			m.mu.Lock()
			clear(m.series)
			m.mu.Unlock()
		}
	}
}
