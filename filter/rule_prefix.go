package filter

import (
	"bytes"
	"errors"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

type stripPrefixOptions struct {
	Prefix string `key:"prefix" required:"true" help:"The text to take off the front of field names. \"a.\" also brings out the members of the object a."`
}

// A nestedPrefix is the part of a prefix that is left inside an object.
type nestedPrefix struct {
	holder event.Ref
	rest   []byte
}

func newStripPrefix(o *stripPrefixOptions, _ RuleEnv) (r Rule, _ error) {
	if o.Prefix == "" {
		return r, option.At("prefix", errors.New("must not be empty"))
	}
	// The prefix is read as the start of a name, whose end a star stands in for.
	parts := event.NewRef(o.Prefix + "[*]").Exact().Parts()
	if parts[len(parts)-1] != "*" {
		parts = event.NewRef(o.Prefix + "*").Exact().Parts()
	}
	joined := func(parts []string) []byte { return []byte(strings.TrimSuffix(strings.Join(parts, "."), "*")) }
	prefix := joined(parts)
	var nested []nestedPrefix
	for n := len(parts) - 1; n > 0; n-- {
		nested = append(nested, nestedPrefix{event.RefOf(parts[:n]...), joined(parts[n:])})
	}
	r.takes = func(field event.Ref) bool {
		return field.Name() != event.Metadata && strings.HasPrefix(field.Path(), string(prefix))
	}
	r.renames = func(hidden *redact.Rule) (aliases []string) {
		for n := range parts { // a redact rule finds a name at any depth
			aliases = append(aliases, hidden.NamesAfter(string(joined(parts[n:])))...)
		}
		return aliases
	}
	r.Apply = func(run *Run, e event.Event) Outcome {
		run.keys = run.keys[:0]
		for _, f := range e.Fields() {
			run.takeKey(f.Key)
		}
		did := stripKeys(run, e, prefix)
		for i := range nested {
			did = nested[i].bringOut(run, e) || did
		}
		for _, key := range run.keys {
			run.marked[key] = false
		}
		return changedIf(did)
	}
	return r, nil
}

// takeKey marks a key as taken in the present event, and reports whether it was free.
func (r *Run) takeKey(key event.Key) bool {
	if missing := int(key) + 1 - len(r.marked); missing > 0 {
		r.marked = append(r.marked, make([]bool, missing)...)
	}
	if r.marked[key] {
		return false
	}
	r.marked[key], r.keys = true, append(r.keys, key)
	return true
}

// takeShortKey takes the key for name without its prefix. It returns false if name
// lacks the prefix, or the event already has that key.
func (r *Run) takeShortKey(name, prefix []byte) (event.Key, bool) {
	short, had := bytes.CutPrefix(name, prefix)
	if !had || len(short) == 0 {
		return 0, false
	}
	key := r.batch.KeyOf(short)
	return key, r.takeKey(key)
}

func stripKeys(run *Run, e event.Event, prefix []byte) (did bool) {
	fields := e.Fields()
	metadata, hasMetadata := run.batch.Find(event.Metadata)
	for i, f := range fields {
		if hasMetadata && f.Key == metadata { // under another name it would be sent on
			continue
		}
		key, free := run.takeShortKey(run.batch.KeyName(f.Key), prefix)
		if free {
			fields[i].Key, did = key, true
		}
	}
	return did
}

// bringOut moves the holder's members that have the prefix to the top level. A
// holder goes with its last member.
func (p *nestedPrefix) bringOut(run *Run, e event.Event) bool {
	b := run.batch
	kind, object, _ := p.holder.Get(e)
	if kind != event.Object {
		return false
	}
	had, left := len(e.Fields()), append(run.text[:0], '{')
	for name, item := range event.Members(object) {
		key, free := run.takeShortKey(name, p.rest)
		if free {
			e.Append(key, b.Put(item.Kind, item.Text()))
		} else {
			left = append(append(append(event.AppendQuoted(left, name), ':'), item.JSON...), ',')
		}
	}
	run.text = left // keeps any room that was gained
	switch {
	case len(e.Fields()) == had:
		return false
	case len(left) == 1:
		p.holder.Delete(e)
	default:
		p.holder.Set(e, b.Put(event.Object, event.CloseJSON(left, '}')))
	}
	return true
}
