package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/event"
)

// Warnings returns, each with its line, the rules that are valid but unlikely to
// do what was meant.
func (p *Pipeline) Warnings() (all []error) {
	claims := claims{byCondition: map[string]*pipelineRule{}, kinds: map[string]bool{}, written: map[string]bool{}}
	for _, r := range p.rules {
		all = append(all, claims.warnOf(r), p.warnOfHashedCopy(r), p.warnOfLogstashCondition(r))
		claims.add(r)
	}
	return slices.DeleteFunc(all, func(err error) bool { return err == nil })
}

// claims are the rules so far whose claims may be a surprise. Writing continue = false
// on a rule says that its claim is meant.
type claims struct {
	byCondition map[string]*pipelineRule
	// distinct has the first of those with one type and the same fields to write, since
	// generated pipelines have thousands that differ only in their conditions.
	distinct []*pipelineRule
	kinds    map[string]bool
	written  map[string]bool // the first parts of the names that they write
}

func (c *claims) add(r *pipelineRule) {
	if !r.claims || r.table.Get("continue") != nil || r.movesAway() {
		return
	}
	c.byCondition[r.conditionText()] = cmp.Or(c.byCondition[r.conditionText()], r)
	if kind := fmt.Sprint(r.kind, r.Writes); !c.kinds[kind] {
		c.distinct, c.kinds[kind] = append(c.distinct, r), true
	}
	for _, field := range r.Writes {
		c.written[firstPart(field)] = true
	}
}

func firstPart(field event.Ref) string { return strings.Split(field.Path(), ".")[0] }

// warnOf finds a rule above r whose claim makes events skip r by surprise.
func (c *claims) warnOf(r *pipelineRule) error {
	if r.redactor != nil || r.within != nil { // it runs below a claim too, or shares the fate of the rule around it
		return nil
	}
	candidates, twin, tested := c.distinct, c.byCondition[r.conditionText()], c.testedBy(r)
	if twin != nil {
		candidates = []*pipelineRule{twin}
	}
	for _, above := range candidates {
		var effect string
		switch {
		case above == twin:
			effect = "has the same condition as `" + above.name + "`, which claims those events, so it never applies"
		case r.condition == nil && !r.isAlternativeTo(above):
			effect = "has no condition, but the events that `" + above.name + "` claims skip it"
		case slices.ContainsFunc(tested, func(field event.Ref) bool { return slices.ContainsFunc(above.Writes, field.Overlaps) }):
			effect = "tests a field that `" + above.name + "` sets, but the events which that rule claims skip it"
		case r.condition != nil && r.kind != above.kind && (r.kind == "filter" || r.kind == "remove") && (above.edits() || above.redactor != nil):
			effect = "is skipped by the events that `" + above.name + "` claims, even if they meet its condition"
		default:
			continue
		}
		return r.table.Errorf("`%s` %s; move it up, or give `%s` continue = true (or continue = false, if this is meant)", r.name, effect, above.name)
	}
	return nil
}

var (
	quotedText = lazyRegexp(`"(?:\\.|[^"\\])*"`)
	// bareReference finds the [a][b] of Logstash's `if [a][b]` and `"x" in [a][b]`.
	bareReference = lazyRegexp(`(?:^|[\s(])((?:\[[\w@.-]+\])+)(?:$|[\s)])`)
	// slashedRegex finds the field:/regex/ of Lucene, which here is a glob for a path.
	slashedRegex = lazyRegexp(`:/(\S*(?:\.[*+]|\\[dsw]|[|^$])\S*)/(?:$|[\s)])`)
	logstashTag  = lazyRegexp(`\b_(?:grok|json|csv)parsefailure\b|\b_dissectfailure\b`)
)

// warnOfLogstashCondition finds what is a valid query, but meant something else in
// the Logstash configuration that it came from.
func (p *Pipeline) warnOfLogstashCondition(r *pipelineRule) error {
	if r.condition == nil {
		return nil
	}
	query := r.table.Get("condition").Text
	unquoted := quotedText().ReplaceAllString(query, `""`)
	if found := slashedRegex().FindStringSubmatch(unquoted); found != nil {
		return r.table.Errorf("`%s` looks for the slashes in /%s/; write :~\"%[2]s\" for a regular expression", r.name, found[1])
	}
	if found := bareReference().FindStringSubmatch(unquoted); found != nil {
		return r.table.Errorf("`%s` searches every value for the text %s; write %[2]s:* to test that the field exists, "+
			"%[2]s:x for a value or an element, or put the text in quotes", r.name, found[1])
	}
	tag, above := logstashTag().FindString(query), p.rules[:r.index]
	parses := func(above *pipelineRule) bool { return above.kind == "parse" && !above.expectsFailures }
	givesTag := func(above *pipelineRule) bool { return slices.Contains(above.failureTags, tag) }
	if tag != "" && slices.ContainsFunc(above, parses) && !slices.ContainsFunc(above, givesTag) {
		return r.table.Errorf("`%s` tests for %s, but a `parse` rule that fails adds the tag %s", r.name, tag, event.TagParseFailure)
	}
	return nil
}

func (r *pipelineRule) movesAway() bool {
	move := r.table.Get("move")
	return r.stream != "" && move != nil && move.Text == "true"
}

func (r *pipelineRule) conditionText() string {
	if r.condition == nil {
		return ""
	}
	return string(r.table.Get("condition").AppendJSON(nil))
}

// isAlternativeTo reports whether r, which has no condition, reads as what to do
// otherwise: it drops the rest, or does the same job as above in another way.
func (r *pipelineRule) isAlternativeTo(above *pipelineRule) bool {
	switch r.kind {
	case "filter":
		return true
	case "sample", "throttle":
		return above.onlyDrops()
	case "route", "parse", "timestamp":
		return above.kind == r.kind
	}
	return len(r.Writes) > 0 && !slices.ContainsFunc(r.Writes, func(field event.Ref) bool {
		return !slices.ContainsFunc(above.Writes, field.Overlaps)
	})
}

// testedBy returns the fields of which r's condition needs something, if a claimer may write them.
func (c *claims) testedBy(r *pipelineRule) (fields []event.Ref) {
	for _, term := range r.needs {
		if field := event.NewRef(term.key); term.key != "" && c.written[firstPart(field)] {
			fields = append(fields, field)
		}
	}
	return fields
}

var messageField = event.NewRef("message")

// warnOfHashedCopy finds a rule above r that copied out of message a field which
// r hashes. A redact rule looks for a hidden value elsewhere only if it is long
// enough and spelt the same, so the text may stand beside its hash.
func (p *Pipeline) warnOfHashedCopy(r *pipelineRule) error {
	action := r.table.Get("action")
	if r.redactor == nil || action == nil || action.Text != "hash" || r.redactor.HidesName("message") {
		return nil
	}
	copies := []event.Ref{messageField} // message, and the fields that hold some of its text
	for _, above := range p.rules[:r.index] {
		if !slices.ContainsFunc(above.copies, func(from event.Ref) bool { return slices.ContainsFunc(copies, from.Overlaps) }) {
			continue
		}
		copies = append(copies, above.Writes...)
		if hashed := r.hiddenAmong(above.Writes); hashed != "" && !p.isGoneAfter(above, messageField) {
			return r.table.Errorf("`%s` hashes %s, which `%s` copies from `message`, where the value can stay readable beside its hash; "+
				"give a `parse` rule move = true, or remove `message`", r.name, hashed, above.name)
		}
	}
	return nil
}

// hiddenAmong names what the redact rule r hides of these fields, or of any if
// they are not known.
func (r *pipelineRule) hiddenAmong(fields []event.Ref) string {
	var names []string
	for _, written := range r.table.Get("fields").AsList() {
		// A field that is known by its name alone, as a target is, may hold the name.
		if fields == nil || slices.ContainsFunc(fields, event.NewRef(written.Text).Overlaps) {
			names = append(names, "`"+written.Text+"`")
		}
	}
	for _, field := range fields {
		if len(names) == 0 && len(hiddenAfterRename(r.redactor, field, field)) > 0 {
			return "`" + field.Path() + "`"
		}
	}
	return strings.Join(names, " or ")
}

// isGoneAfter reports whether a rule below r takes the field from every event.
func (p *Pipeline) isGoneAfter(r *pipelineRule, field event.Ref) bool {
	return slices.ContainsFunc(p.rules[r.index+1:], func(below *pipelineRule) bool {
		return below.kind == "remove" && below.condition == nil && below.takes(field)
	})
}
