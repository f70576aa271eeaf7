package metrics

import (
	"maps"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A Scrape takes the values of one request for /metrics. It puts skidway_
// before their names.
type Scrape struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

// A collector describes nothing ahead, since components come and go.
type collector func(Scrape)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(Scrape{out: out}) }

// With returns s with one more label.
func (s Scrape) With(label, value string) Scrape {
	labels := prometheus.Labels{label: strings.ToValidUTF8(value, "\uFFFD")}
	maps.Copy(labels, s.labels)
	return Scrape{s.out, labels}
}

func (s Scrape) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("skidway_"+name, help, nil, s.labels)
}

// Counter adds a value that only grows, and puts _total after its name.
func (s Scrape) Counter(name, help string, value int64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name+"_total", help), prometheus.CounterValue, float64(value))
}

// Gauge adds a value that can fall.
func (s Scrape) Gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, value)
}

// Flag adds a gauge that is 1 or 0.
func (s Scrape) Flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.Gauge(name, help, value)
}

// Histogram adds durations. There is a count for each bound, and one for the rest.
func (s Scrape) Histogram(name, help string, bounds []time.Duration, counts []int64, sum time.Duration) {
	seconds := make([]float64, len(bounds))
	for i, bound := range bounds {
		seconds[i] = bound.Seconds()
	}
	total, buckets := cumulative(seconds, counts)
	s.out <- prometheus.MustNewConstHistogram(s.describe(name+"_seconds", help), total, sum.Seconds(), buckets)
}

// UserMetric returns a function that adds one series of a metric whose whole name the
// user chose. With bounds it is a histogram, and otherwise a counter of sum.
func (s Scrape) UserMetric(name, help string, labels []string, bounds []float64) func(values []string, sum float64, counts []uint64) {
	description := prometheus.NewDesc(name, help, labels, nil)
	return func(values []string, sum float64, counts []uint64) {
		if bounds == nil {
			s.out <- prometheus.MustNewConstMetric(description, prometheus.CounterValue, sum, values...)
			return
		}
		total, buckets := cumulative(bounds, counts)
		s.out <- prometheus.MustNewConstHistogram(description, total, sum, buckets, values...)
	}
}

// cumulative takes a count for each bound, and one for the rest.
func cumulative[N int64 | uint64](bounds []float64, counts []N) (total uint64, buckets map[float64]uint64) {
	buckets = map[float64]uint64{}
	for i, count := range counts {
		total += uint64(count)
		if i < len(bounds) {
			buckets[bounds[i]] = total
		}
	}
	return total, buckets
}
