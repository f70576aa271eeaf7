package filter

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
	"github.com/skidway/skidway/internal/option"
)

// The rules in this file add, rename and remove whole fields.

type addOptions struct {
	Fields option.Constants `key:"fields" required:"true" help:"The fields to add. Each replaces a field of the same name."`
}

func (o addOptions) compile(_ *Pipeline, r *rule) error {
	values := make([]event.Name, len(o.Fields)) // as names, so that a batch holds each once
	for i, c := range o.Fields {
		values[i] = event.NameOf(string(c.Data))
	}
	r.sets = func(name event.Name) bool {
		return slices.ContainsFunc(o.Fields, func(c option.Constant) bool { return c.Name == name })
	}
	r.notesLosses = true
	r.apply = func(run *run, e event.Event) outcome {
		run.before = run.before[:0]
		for i := range o.Fields {
			key, value := run.batch.Key(o.Fields[i].Name), run.batch.Const(values[i]).As(o.Fields[i].Kind)
			if at := e.IndexOf(key); at >= 0 {
				run.before, e.Fields()[at].Value = append(run.before, e.Fields()[at]), value
			} else {
				e.Append(key, value)
			}
		}
		return changedIf(len(values) > 0)
	}
	return nil
}

type renameOptions struct {
	From fieldName `key:"from" required:"true" help:"The field to rename."`
	To   fieldName `key:"to" required:"true" help:"Its new name. A field of that name is replaced."`
}

func (o renameOptions) compile(_ *Pipeline, r *rule) error {
	from, to := o.From.ref(), o.To.ref()
	mayNest := len(to.Parts()) > 1
	r.sets, r.reveals, r.notesLosses = to.Touches, true, true
	r.renames = func(hidden *redact.Rule) (aliases []string) {
		if hidden.HidesName(string(o.From)) {
			return []string{string(o.To)}
		}
		for _, name := range hidden.Names() {
			if inner, ok := strings.CutPrefix(name, strings.ToLower(from.Path())+"."); ok {
				aliases = append(aliases, string(o.To)+"."+inner)
			}
		}
		return aliases
	}
	r.apply = func(run *run, e event.Event) outcome {
		if at := from.Index(e); at >= 0 && !mayNest { // it keeps its place
			if taken := to.Index(e); taken >= 0 && taken != at {
				run.before = append(run.before[:0], e.Fields()[taken])
				e.Fields()[at].Key = e.Fields()[taken].Key
				e.DeleteAt(taken)
			} else {
				e.Fields()[at].Key = run.batch.Key(to.Name())
			}
			return changed
		}
		value, exists := from.Value(e)
		if exists {
			run.before = append(run.before[:0], e.Fields()...)
			from.Delete(e)
			to.Set(e, value)
		}
		return changedIf(exists)
	}
	return nil
}

type stripPrefixOptions struct {
	Prefix string `key:"prefix" required:"true" help:"The text to take off the front of field names."`
}

func (o stripPrefixOptions) compile(_ *Pipeline, r *rule) error {
	if o.Prefix == "" {
		return option.At("prefix", errors.New("must not be empty"))
	}
	prefix := []byte(o.Prefix)
	r.sets, r.reveals = anyField, true
	r.renames = func(hidden *redact.Rule) (aliases []string) {
		for _, name := range hidden.Names() {
			if short, had := strings.CutPrefix(name, strings.ToLower(o.Prefix)); had && short != "" {
				aliases = append(aliases, short)
			}
		}
		return aliases
	}
	r.apply = func(run *run, e event.Event) outcome {
		b, fields, did := run.batch, e.Fields(), unchanged
		// Each field may add one key to the batch.
		taken := run.marks(b.Keys() + len(fields))
		for _, f := range fields {
			taken[f.Key] = true
		}
		run.keys = run.keys[:0]
		for i, f := range fields {
			run.keys = append(run.keys, f.Key)
			if short, had := bytes.CutPrefix(b.KeyName(f.Key), prefix); had && len(short) > 0 {
				if key := b.KeyOf(short); !taken[key] {
					fields[i].Key, did = key, changed
				}
			}
		}
		for _, key := range run.keys {
			taken[key] = false
		}
		return did
	}
	return nil
}

// marks returns n or more flags, all false, which the caller leaves so.
func (r *run) marks(n int) []bool {
	if len(r.marked) < n {
		r.marked = make([]bool, 2*n)
	}
	return r.marked
}

type removeOptions struct {
	Fields []fieldName `key:"fields" help:"The fields to remove."`
	Keep   []fieldName `key:"keep" help:"The only fields to keep, instead of fields."`
}

func (o removeOptions) compile(_ *Pipeline, r *rule) error {
	if (len(o.Fields) == 0) == (len(o.Keep) == 0) {
		return errors.New("a remove rule takes either `fields` or `keep`")
	}
	r.sets = noField
	if len(o.Keep) > 0 {
		r.apply = newKeepList(o.Keep).apply
		return nil
	}
	fields := refs(o.Fields)
	r.apply = func(_ *run, e event.Event) outcome {
		did := false
		for _, field := range fields {
			did = field.Delete(e) || did
		}
		return changedIf(did)
	}
	return nil
}

// A keepList maps a name to nil if its value is kept whole, else to what is
// kept of the object that it holds.
type keepList map[string]keepList

func newKeepList(names []fieldName) keepList {
	list := keepList{}
	for _, name := range names {
		list.add(string(name))
		list.add(name.ref().Path())
	}
	return list
}

// add enters each way in which path can be read: any dot may be part of a name.
func (l keepList) add(path string) {
	l[path] = nil
	for i := 1; i < len(path); i++ {
		if path[i] != '.' {
			continue
		}
		if _, listed := l[path[:i]]; !listed {
			l[path[:i]] = keepList{}
		}
		if inner := l[path[:i]]; inner != nil {
			inner.add(path[i+1:])
		}
	}
}

func (l keepList) apply(run *run, e event.Event) outcome {
	b, fields, kept, trimmed := run.batch, e.Fields(), 0, false
	for _, f := range fields {
		inner, listed := l[string(b.KeyName(f.Key))]
		if listed = listed && (inner == nil || f.Value.Kind == event.Object); listed && inner != nil {
			whole := f.Value
			f.Value = b.Commit(event.Object, inner.appendKept(b.Arena(), b.Bytes(whole)))
			listed, trimmed = int(f.Value.Len) > len("{}"), trimmed || f.Value.Len != whole.Len
		}
		if listed {
			fields[kept] = f
			kept++
		}
	}
	e.Truncate(kept)
	return changedIf(trimmed || kept < len(fields))
}

func (l keepList) appendKept(dst, object []byte) []byte {
	dst = append(dst, '{')
	for name, item := range event.Members(object) {
		inner, listed := l[string(name)]
		if !listed || inner != nil && item.Kind != event.Object {
			continue
		}
		member := append(event.AppendQuoted(dst, name), ':')
		if inner == nil {
			dst = append(append(member, item.JSON...), ',')
		} else if whole := inner.appendKept(member, item.JSON); len(whole) > len(member)+len("{}") {
			dst = append(whole, ',')
		}
	}
	return event.CloseJSON(dst, '}')
}
