// Package multiline joins the lines of one record, such as a stack trace.
package multiline

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/internal/match"
)

// A Rule says which lines belong together. As an option it is the name of a
// preset, or a table. Declare it as a pointer, which is nil when absent.
type Rule struct {
	// Timeout is how long a record waits for another line.
	Timeout time.Duration
	follows grammar
}

// Table is the long form of a Rule.
type Table struct {
	Start        string        `key:"start" help:"A regular expression that matches the first line of each record."`
	Continuation string        `key:"continuation" help:"Instead of start: one that matches each line that belongs to the line before it."`
	End          string        `key:"end" help:"Instead of start: one that matches the last line of each record."`
	Unfinished   string        `key:"unfinished" help:"Instead of start: one that matches each line that the next line belongs to."`
	Preset       string        `key:"preset" oneof:"csv,go,java,python" help:"The language whose stack traces are joined, or csv for cells with line breaks, instead of start."`
	Timeout      time.Duration `key:"timeout" default:"2s" min:"1ms" help:"How long a record waits for another line."`
}

// UnmarshalOption reads the rule from a settings file.
func (r *Rule) UnmarshalOption(n *option.Node) error {
	if n.Kind != option.Table {
		if presets[n.Text] == nil {
			return fmt.Errorf("must be a table such as { start = '^\\d{4}-' }, or a preset; %s",
				option.Suggest(n.Text, slices.Sorted(maps.Keys(presets))))
		}
		n = &option.Node{File: n.File, Line: n.Line, Kind: option.Table, Keys: []string{"preset"}, Items: []*option.Node{n}}
	}
	var table Table
	if err := option.Decode(n, &table); err != nil {
		return err
	}
	*r = Rule{table.Timeout, presets[table.Preset]}
	for key, expr := range map[string]string{"start": table.Start, "continuation": table.Continuation, "end": table.End, "unfinished": table.Unfinished} {
		if expr == "" {
			continue
		} else if r.follows != nil {
			return errOneWay
		}
		re, err := match.Compile(expr)
		if err != nil {
			return n.Get(key).Errorf("`%s` must be a regular expression: %v", key, err)
		}
		r.follows = byExpression(re, key)
	}
	if r.follows == nil {
		return errOneWay
	}
	return nil
}

var errOneWay = errors.New("must have either `start` or `preset`, or else one of `continuation`, `end` and `unfinished`")

func byExpression(re *match.Regexp, key string) grammar {
	if key == "start" || key == "continuation" {
		continues := key == "continuation"
		return func(_ state, _, line []byte) (state, bool) { return state{}, re.Match(line) == continues }
	}
	ends := key == "end"
	return func(now state, _, line []byte) (next state, follows bool) {
		if re.Match(line) != ends {
			next.part = inText
		}
		return next, now.part == inText
	}
}

// A Joiner gathers the lines of one source, a record at a time:
//
//	if !j.Join(line) {
//		emit(j.Take())
//		j.Join(line)
//	}
//
// Its user also calls Take once no line has come for the rule's Timeout, and
// when the source ends.
type Joiner struct {
	follows grammar
	limit   int
	state   state
	text    []byte
	blanks  int // empty lines that are kept only if more of the record follows
}

// keptBuffer is the most memory that a Joiner holds on to between records.
const keptBuffer = 4 << 10

// NewJoiner returns a Joiner that ends a record rather than let it grow past
// limit bytes, so that a rule that never matches loses nothing.
func (r *Rule) NewJoiner(limit int) *Joiner { return &Joiner{follows: r.follows, limit: limit} }

// Join copies line, which has no line ending, into the record being gathered.
// If line begins the next record instead, Join does nothing and returns false.
// It never does so when Empty.
func (j *Joiner) Join(line []byte) bool {
	if len(line) == 0 {
		j.blanks++
		return true
	}
	if j.Empty() {
		j.state, _ = j.follows(state{}, nil, line)
	} else {
		next, follows := j.follows(j.state, j.text, line)
		if !follows || len(j.text)+j.blanks+1+len(line) > j.limit {
			return false
		}
		j.state = next
		for range j.blanks + 1 {
			j.text = append(j.text, '\n')
		}
	}
	j.text, j.blanks = append(j.text, line...), 0
	return true
}

// Empty reports whether no text is held.
func (j *Joiner) Empty() bool { return len(j.text) == 0 }

// Len returns the bytes of text held.
func (j *Joiner) Len() int { return len(j.text) }

// Take ends the record and returns it. The result is good until the next Join.
func (j *Joiner) Take() []byte {
	record := j.text
	j.text = j.text[:0]
	if cap(j.text) > keptBuffer {
		j.text = nil
	}
	return record
}
