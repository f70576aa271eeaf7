package filter

import (
	"bytes"
	"os"
	"unicode/utf8"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

// TagRuleFailure marks an event on which a rule other than parse failed.
const TagRuleFailure = "_rule_failure"

// A RuleType is one value of a rule's `type`. DeclareRule makes one.
type RuleType struct {
	Name, Help string
	// Options returns a pointer to a new struct of the type's own options.
	Options func() any

	build func(options any, env RuleEnv) (Rule, error)
}

// DeclareRule joins a type's name to its options, a struct that package option
// can fill, and to its constructor. The constructor does no I/O except through
// env, and blames mistakes with option.At.
func DeclareRule[O any](name, help string, build func(*O, RuleEnv) (Rule, error)) RuleType {
	return RuleType{name, help, func() any { return new(O) }, func(o any, env RuleEnv) (Rule, error) { return build(o.(*O), env) }}
}

// RuleTypes lists the types that are built in.
var RuleTypes = []RuleType{
	DeclareRule("switch", "Runs all the rules of the first case that matches.", newSwitch),
	DeclareRule("filter", "Drops the events that match, or keeps only those.", newFilter),
	DeclareRule("redact", "Hides secrets and personal data.", newRedact),
	DeclareRule("rename", "Gives a field another name.", newRename),
	DeclareRule("strip_prefix", "Takes a prefix off every field name that has it.", newStripPrefix),
	DeclareRule("add", "Adds constant fields.", newAdd),
	DeclareRule("set", "Sets a field from a template or an expression.", newSet),
	DeclareRule("replace", "Replaces each match of a regular expression in a field.", newReplace),
	DeclareRule("parse", "Takes a field's text apart into fields.", newParse),
	DeclareRule("remove", "Removes some fields, or all but some.", newRemove),
	DeclareRule("convert", "Changes the types of fields.", newConvert),
	DeclareRule("timestamp", "Sets @timestamp from a field.", newTimestamp),
	DeclareRule("ecs", "Gives Skidway's own field names their forms in the Elastic Common Schema.", newECS),
	DeclareRule("route", "Copies or moves events to a stream.", newRoute),
	DeclareRule("lookup", "Adds fields from the matching row of a table.", newLookup),
	DeclareRule("geoip", "Adds where an IP address is, or whose network it is in.", newGeoIP),
	DeclareRule("useragent", "Adds the browser, system and device that a User-Agent header names.", newUserAgent),
	DeclareRule("dns", "Adds the name of an IP address, or the address of a name.", newDNS),
	DeclareRule("fingerprint", "Makes a SHA-256 of some fields, as a field or as the event's id.", newFingerprint),
	DeclareRule("split", "Makes an event of each element of a list.", newSplit),
	DeclareRule("sample", "Keeps a share of the events.", newSample),
	DeclareRule("throttle", "Drops the events past a limit for each period.", newThrottle),
	DeclareRule("dedupe", "Passes the first of equal events, and later says how many more there were.", newDedupe),
	DeclareRule("aggregate", "Replaces each group of events with a summary.", newAggregate),
	DeclareRule("metric", "Counts or measures events for Prometheus.", newMetric),
}

// A Rule is what a rule type's constructor returns. It needs only Apply or
// NewState. The pipeline does the rest: conditions, counters, tags on failure,
// and seeing to it that no rule defeats a redact rule.
//
// A rule that has NewState or Open is kept over a reload unless its own options or
// files change. Any other is kept only if nothing in its pipeline has changed.
type Rule struct {
	// Apply works on one event. Several goroutines may call it at once. Unless the
	// rule is Stateful, it may also be given copies of events that are thrown away.
	Apply func(*Run, event.Event) Outcome
	// NewState takes the place of Apply for a rule that holds events back for a
	// time. It is called once for each place where the pipeline stands.
	NewState func() State
	// Open and Close start and end a client. If Open fails, the start or reload is
	// refused. Apply is called only between the two, and `check` calls neither.
	Open  func() error
	Close func()

	// Stateful says that Apply remembers events, and so must see each once, in order.
	Stateful bool
	// Emits says that Apply calls Run.Emit.
	Emits bool
	// Remembers says that the rule calls Run.Redacted.
	Remembers bool
	// ReadOnly says that the rule never changes an event.
	ReadOnly bool
	// Writes names the only fields that the rule sets. Nil means that it may set any.
	Writes []event.Ref

	builtIn
}

// builtIn is what the built-in rules say of themselves besides, so that `check`
// can warn and redaction can do less work. The zero value is safe for any rule.
type builtIn struct {
	// sets tells whether the rule may create a field, if Writes does not.
	sets func(event.Name) bool
	// copies names the fields whose text it copies, and leaves in place.
	copies []event.Ref
	// takes tells whether it takes a field's value away. It is nil if it takes none.
	takes func(event.Ref) bool
	// renames returns the names that it gives to what a redact rule hides.
	renames func(*redact.Rule) []string
	// revealsNothing says that it makes no field out of the event's own content.
	revealsNothing bool
	// notesLosses says that it adds to Run.before the fields that it replaces.
	notesLosses bool
	// keepsTime says that the event still has a valid @timestamp after it.
	keepsTime bool
	// emitsCopies says that what it emits has a @timestamp only if the event has.
	emitsCopies bool
	// neverClaims has the rules below run even if its condition matched.
	neverClaims bool
	// dropsOthers drops the events that do not meet its condition.
	dropsOthers bool
	// hashesOpenly names the fields of which it makes a hash that has no key.
	hashesOpenly []event.Ref
	// readsRedacted names the fields that it needs as numbers, but sees only after Run.Redacted.
	readsRedacted []event.Ref
	cases         []switchCase
	metric        *metric
	redactor      *redact.Rule
	stream        string
	failureTag    string
}

// A State is the memory of one rule at one place. Its methods are never called at
// once. It is lost in a crash, so only a DurableState may hold the only copy of an event.
type State interface {
	// Apply is like Rule.Apply, and may call Run.Emit.
	Apply(*Run, event.Event) Outcome
	// Tick is called about every TickInterval, to emit whatever is due by Run.Now.
	// If last is set, the node is stopping or the rule is being removed, and Tick
	// emits all that it holds. It may emit only a part, since after a Tick that has
	// emitted something the next comes at once.
	Tick(run *Run, last bool)
}

// A DurableState is a State that outlives a crash. It saves the events that it would
// emit if it had to now. After a crash the node emits, for each id, the one that was
// saved last, unless the state has called Run.Unsave for that id.
type DurableState interface {
	State
	// Save is called after each batch, and adds to saved the events that the batch
	// has changed. They are synced before the batch is acknowledged.
	Save(run *Run, saved *event.Batch)
}

// An Outcome is what a rule did with an event.
type Outcome uint8

// The outcomes that Apply returns. For a failure it returns Run.Fail.
const (
	Unchanged Outcome = iota
	Changed
	// Dropped removes the event, and counts it as dropped_TYPE.
	Dropped
	copied
	failed
	moved
	passedBy // the condition did not match
	skipped  // a rule above had claimed the event
	matched  // not an outcome, but counted beside them
	outcomes
)

func changedIf(did bool) Outcome {
	if did {
		return Changed
	}
	return Unchanged
}

// RuleEnv is what a pipeline gives a rule's constructor.
type RuleEnv struct {
	// ID tells this rule from every other, and is the same at every start. Derive
	// the ids of new events with it.
	ID     string
	Report *observe.Reporter

	pipeline *Pipeline     // with the rules above this one
	self     *pipelineRule // with its condition, but not yet its Rule
}

// Watch has the node reload when one of these files is saved.
func (env RuleEnv) Watch(paths ...string) { env.pipeline.files = append(env.pipeline.files, paths...) }

// ReadText watches a file and returns its content, which must be UTF-8.
func (env RuleEnv) ReadText(path string) ([]byte, error) {
	env.Watch(path)
	data, err := os.ReadFile(path)
	at := option.Node{File: path}
	for line := range bytes.Lines(data) {
		at.Line++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, at.Errorf("the file is not UTF-8; save it as UTF-8")
		}
	}
	return data, err
}
