package filter

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// The rules in this file add, rename and remove whole fields.

type addOptions struct {
	Fields option.Constants `key:"fields" required:"true" help:"The fields to add. Each replaces a value of the same name; objects keep their other members, and tags are added to."`
	Append bool             `key:"append" help:"If a field has a value already, make a list of both."`
}

// logstashHole finds what Logstash would fill in from the event.
var logstashHole = lazyRegexp(`%\{[\pL_@\[+][^{}\s]*\}`)

func newAdd(o *addOptions, _ RuleEnv) (r Rule, _ error) {
	var errs []error
	for _, leaf := range o.Fields.Leaves() {
		if strings.Contains(leaf.Field.String(), "%{") {
			errs = append(errs, option.At("fields", errors.New("cannot take a name from the event, as `%{...}` would; give the name itself")))
		} else if bytes.Contains(leaf.Data, []byte("%{")) && logstashHole().Match(leaf.Data) {
			errs = append(errs, option.At("fields", errors.New("holds constants, so `%{...}` would stay as it is; use a `set` rule with template = \"{name}\"")))
		} else if name := leaf.Field.String(); strings.HasPrefix(name, "[") {
			errs = append(errs, option.At("fields", checkName(name)))
		}
	}
	adder := o.Fields.Adder()
	r.Writes, r.revealsNothing = adder.Fields, true
	r.Apply = func(run *Run, e event.Event) Outcome {
		run.values = adder.Values(run.values[:0], run.batch)
		adder.Add(e, run.values)
		return changedIf(len(adder.Fields) > 0)
	}
	if leaves := o.Fields.Leaves(); o.Append {
		r.Apply = appendAll(leaves)
	} else if len(leaves) > 0 && !slices.ContainsFunc(leaves, needsWriter) {
		r.Apply, r.notesLosses = addTopLevel(leaves), true
	}
	return r, errors.Join(errs...)
}

func appendAll(leaves []option.Leaf) func(*Run, event.Event) Outcome {
	for i := range leaves {
		leaves[i].Field = leaves[i].Field.Exact()
	}
	return func(run *Run, e event.Event) Outcome {
		for _, leaf := range leaves {
			appendTo(leaf.Field, e, run.batch.Put(leaf.Kind, leaf.Data))
		}
		return changedIf(len(leaves) > 0)
	}
}

func needsWriter(leaf option.Leaf) bool {
	return !leaf.Field.Exact().IsTopLevel() || leaf.Kind == event.Object || leaf.Field.Exact().Name() == event.Tags
}

// addTopLevel is the usual add rule. It looks for each field once, both to set it
// and to note what it replaces, which takes half the time that an Adder would.
func addTopLevel(leaves []option.Leaf) func(*Run, event.Event) Outcome {
	var names, values []event.Name // the values as names, so that a batch holds each once
	for _, leaf := range leaves {
		names, values = append(names, leaf.Field.Exact().Name()), append(values, event.NameOf(string(leaf.Data)))
	}
	return func(run *Run, e event.Event) Outcome {
		run.before = run.before[:0]
		for i := range names {
			key, value := run.batch.Key(names[i]), run.batch.Const(values[i]).As(leaves[i].Kind)
			if at := e.IndexOf(key); at >= 0 {
				run.before, e.Fields()[at].Value = append(run.before, e.Fields()[at]), value
			} else {
				e.Append(key, value)
			}
		}
		return Changed
	}
}

type renameOptions struct {
	From fieldName `key:"from" required:"true" help:"The field to rename."`
	To   fieldName `key:"to" required:"true" help:"Its new name. A field of that name is replaced."`
}

func newRename(o *renameOptions, _ RuleEnv) (r Rule, _ error) {
	from, to := o.From.ref(), o.To.ref()
	r.Writes, r.takes = []event.Ref{to}, from.Contains
	r.renames = func(hidden *redact.Rule) []string { return hiddenAfterRename(hidden, from, to) }
	r.Apply = func(_ *Run, e event.Event) Outcome { return changedIf(from.Rename(e, to)) }
	if from.IsTopLevel() && to.IsTopLevel() {
		r.Apply, r.notesLosses = renameTopLevel(from.Name(), to.Name()), true
	}
	return r, nil
}

// renameTopLevel is the usual rename rule, made quick as addTopLevel is.
func renameTopLevel(from, to event.Name) func(*Run, event.Event) Outcome {
	return func(run *Run, e event.Event) Outcome {
		at := e.IndexOf(run.batch.Key(from))
		if at < 0 {
			return Unchanged
		}
		key := run.batch.Key(to)
		taken := e.IndexOf(key)
		e.Fields()[at].Key = key
		if taken >= 0 && taken != at {
			run.before = append(run.before[:0], e.Fields()[taken])
			e.DeleteAt(taken)
		}
		return Changed
	}
}

// hiddenAfterRename returns the names under which what hidden hides stands once
// from is called to.
func hiddenAfterRename(hidden *redact.Rule, from, to event.Ref) (names []string) {
	// A redact rule finds a name at any depth, and hides all that lies inside it.
	parts := from.Parts()
	for first := range parts {
		for last := first; last < len(parts); last++ {
			if hidden.HidesName(strings.Join(parts[first:last+1], ".")) {
				return []string{to.Path()}
			}
		}
		for _, inner := range hidden.NamesAfter(strings.Join(parts[first:], ".") + ".") {
			names = append(names, to.Path()+"."+inner)
		}
	}
	if slices.ContainsFunc(from.Paths(), hidden.HidesName) {
		return []string{to.Path()}
	}
	return names
}

type removeOptions struct {
	Fields []fieldPattern `key:"fields" help:"The fields to remove. * stands for any text in a name, or any element of a list."`
	Keep   []fieldPattern `key:"keep" help:"The only fields to keep, instead of fields."`
	Tags   []fieldPattern `key:"tags" help:"The tags to remove. * stands for any text."`
}

func newRemove(o *removeOptions, _ RuleEnv) (r Rule, _ error) {
	if len(o.Fields) > 0 && len(o.Keep) > 0 || len(o.Fields)+len(o.Keep)+len(o.Tags) == 0 {
		return r, errors.New("a remove rule takes either `fields` or `keep`, or `tags`")
	}
	selection := event.NewSelection(refs(slices.Concat(o.Fields, o.Keep))...)
	prune := selection.Remove
	if len(o.Keep) > 0 {
		prune = selection.Keep
	}
	var tags []valueTest
	for _, tag := range o.Tags {
		test, err := matchesGlob(splitGlob(string(tag)))
		if err != nil {
			return r, option.At("tags", err)
		}
		tags = append(tags, test)
	}
	isListed := func(tag []byte) bool {
		return slices.ContainsFunc(tags, func(test valueTest) bool { return test(event.String, tag) })
	}
	r.sets, r.revealsNothing = noField, true
	r.takes = func(field event.Ref) bool {
		b := event.NewBatch()
		defer b.Release()
		e := b.Add(event.ID{})
		field.Set(e, b.PutString(""))
		prune(e)
		_, _, stays := field.Get(e)
		return !stays
	}
	r.Apply = func(_ *Run, e event.Event) Outcome {
		untagged := len(tags) > 0 && e.RemoveTags(isListed)
		return changedIf(len(o.Fields)+len(o.Keep) > 0 && prune(e) || untagged)
	}
	return r, nil
}
