package filter

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// The rules in this file decide where an event goes, and never change it.

type filterOptions struct {
	Action string `key:"action" default:"drop" oneof:"drop,keep" help:"Drop the events that match, or keep only those."`
}

func newFilter(o *filterOptions, env RuleEnv) (r Rule, _ error) {
	// Inside another rule, or below one that claims or routes, a bare filter drops the rest.
	isLastResort := env.self.within != nil || slices.ContainsFunc(env.pipeline.rules, func(above *pipelineRule) bool { return above.claims || above.stream != "" })
	did := Dropped
	switch keep := o.Action == "keep"; {
	case env.self.condition == nil && keep:
		return r, errors.New("this filter needs a `condition` that says which events to keep")
	case env.self.condition == nil && !isLastResort:
		return r, errors.New("this filter would drop every event; give it a `condition`")
	case keep:
		did, r.dropsOthers = Unchanged, true
	}
	r.ReadOnly, r.neverClaims = true, true
	r.Apply = func(*Run, event.Event) Outcome { return did }
	return r, nil
}

type routeOptions struct {
	Stream string `key:"stream" required:"true" help:"The stream to send events to; a route reads it as stream:NAME."`
	Move   bool   `key:"move" help:"Send the event itself, not a copy."`
}

func newRoute(o *routeOptions, env RuleEnv) (r Rule, _ error) {
	p := env.pipeline
	r.ReadOnly, r.stream = true, strings.TrimPrefix(o.Stream, "stream:")
	if r.stream == "" {
		return r, option.At("stream", errors.New("must name a stream"))
	}
	if !slices.Contains(p.streams, r.stream) {
		p.streams = append(p.streams, r.stream)
	}
	stream := slices.Index(p.streams, r.stream)
	r.Apply = func(run *Run, e event.Event) Outcome {
		if run.streamRuns[stream] == nil {
			run.streamRuns[stream] = p.begin(event.NewBatch(), redact.History{})
		}
		to := run.streamRuns[stream]
		sent := to.batch.AddCopy(e)
		if p.Redacts() {
			to.hideCopy(run, env.self, e, sent)
		}
		if o.Move {
			return moved
		}
		sent.SetID(e.ID().Derive(env.ID))
		return copied
	}
	return r, nil
}

type sampleOptions struct {
	Rate float64 `key:"rate" required:"true" min:"0" max:"1" help:"The share of events to keep: 0.1 keeps one in ten."`
}

func newSample(o *sampleOptions, env RuleEnv) (r Rule, _ error) {
	if o.Rate == 0 && env.self.condition == nil && env.self.within == nil {
		return r, option.At("rate", errors.New("would drop every event; raise it, or give the rule a `condition`"))
	}
	const steps = 1 << 53
	seed, kept := xxh3.HashString(env.ID), uint64(o.Rate*steps)
	r.ReadOnly = true
	r.Apply = func(_ *Run, e event.Event) Outcome {
		var id [16]byte
		binary.BigEndian.PutUint64(id[:], e.ID().Hi)
		binary.BigEndian.PutUint64(id[8:], e.ID().Lo)
		if xxh3.HashSeed(id[:], seed)%steps >= kept {
			return Dropped
		}
		return Unchanged
	}
	return r, nil
}
