package nodes_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/nodes/nodetest"
)

// A script is destinations that behave as a test tells them to. The output type
// "scripted" reaches them by host name, with no network.
type script struct {
	traits component.Traits
	tally  nodetest.Tally

	mu     sync.Mutex
	places map[string]*place
}

type place struct {
	down     bool
	answer   func(component.Delivery) // nil accepts at once
	got      []string
	sizes    []int
	connects int
}

func (s *script) outputType() component.OutputType {
	return component.DeclareOutput(component.OutputType{Name: "scripted", Formats: format.Text, Schemes: []string{"tcp"}},
		func(*struct{}, component.OutputEnv) (component.Sender, error) { return s, nil })
}

func (s *script) with(host string, use func(*place)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.places == nil {
		s.places = map[string]*place{}
	}
	if s.places[host] == nil {
		s.places[host] = new(place)
	}
	use(s.places[host])
}

func (s *script) at(host string) (now place) {
	s.with(host, func(p *place) { now = *p })
	now.got = slices.Clone(now.got)
	return now
}

func (s *script) setDown(host string, down bool) { s.with(host, func(p *place) { p.down = down }) }

func (s *script) setAnswer(host string, answer func(component.Delivery)) {
	s.with(host, func(p *place) { p.answer = answer })
}

func (s *script) Traits() component.Traits { return s.traits }

var errDown = errors.New("connection refused")

func (s *script) Connect(_ context.Context, to *component.Destination) (_ component.Conn, err error) {
	s.with(to.Host, func(p *place) {
		if p.down {
			err = errDown
		} else {
			p.connects++
		}
	})
	return scriptedConn{s, to.Host}, err
}

type scriptedConn struct {
	*script
	host string
}

func (scriptedConn) Close() error { return nil }

func (c scriptedConn) Send(_ context.Context, d component.Delivery) (err error) {
	var answer func(component.Delivery)
	c.with(c.host, func(p *place) {
		if p.down {
			err = errDown
			return
		}
		answer, p.sizes = p.answer, append(p.sizes, d.Len())
		for i := range d.Len() {
			p.got = append(p.got, string(d.Payload(i)))
			if answer == nil {
				c.tally.Add(string(d.Payload(i)))
			}
		}
	})
	if answer != nil {
		answer(d)
	} else if err == nil {
		d.Done(nil)
	}
	return err
}

func neverAnswer(component.Delivery) {}

// start runs a node whose input "in" feeds the scripted output "out", which has
// these further keys.
func (s *script) start(t *testing.T, keys string) *nodetest.Node {
	return nodetest.Start(t, scriptedTopology(keys), s.outputType())
}

func scriptedTopology(keys string) string {
	return `drain_timeout = "300ms"
		inputs.in.type = "feed"
		routes.main.path = "in => out"
		[outputs.out]
		type = "scripted"
		retry_interval = "20ms"
		` + keys
}

func wantEqual[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %.2000v\nwant %.2000v", got, want)
	}
}
