package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/rewrite"
	"github.com/skidway/skidway/cli/internal/trial"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes/config"
)

const (
	maxRules   = 1000
	maxSamples = 20
)

// A draftRequest is a pipeline's rules as they stand in the page.
type draftRequest struct {
	Pipeline string `json:"pipeline"`
	// Route, if set, is to get Pipeline as a new step.
	Route   string      `json:"route"`
	Version string      `json:"version"`
	Rules   []draftRule `json:"rules"`
	// The rest is for a preview. Samples are read as Input reads its records, but
	// with Parser if there is one. Live says that some are events that a node has parsed.
	Input   string   `json:"input"`
	Live    bool     `json:"live"`
	Samples string   `json:"samples"`
	Parser  []string `json:"parser"`
}

type draftRule struct {
	Origin int    `json:"origin"` // as in rewrite.Item
	JSON   string `json:"json"`
}

// A draft is rules that are not saved yet.
type draft struct {
	*source
	items []rewrite.Item
	vars  variables
}

// A problem is a mistake in the rule with this number, from 1, or with 0 elsewhere.
type problem struct {
	Rule int    `json:"rule"`
	Text string `json:"text"`
}

var errChanged = refusal{http.StatusConflict, "the file has changed since these rules were loaded, so nothing was saved"}

func (c *Console) readDraft(r draftRequest) (*draft, []problem, error) {
	if len(r.Rules) > maxRules {
		return nil, nil, refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the console edits at most %d rules in a pipeline", maxRules)}
	}
	t, err := c.readTopology()
	if err != nil {
		return nil, nil, err
	}
	d := &draft{vars: c.variables()}
	if r.Route != "" {
		d.source, err = t.proposedSource(r.Route)
	} else {
		d.source, err = t.source(r.Pipeline)
	}
	if err != nil {
		return nil, nil, d.vars.hideIn(err)
	}
	if d.version() != r.Version || d.pipeline != r.Pipeline {
		return nil, nil, errChanged
	}
	var problems []problem
	for i, rule := range r.Rules {
		value, err := option.ParseJSON(d.marker(), []byte(rule.JSON))
		if err != nil {
			problems = append(problems, problem{i + 1, option.Problems(err)[0].Text})
			continue
		}
		setLine(value, i+1)
		var origin *option.Node
		if rule.Origin >= 0 && rule.Origin < len(d.rules) {
			origin = d.rules[rule.Origin]
		}
		if err := d.restoreSecrets(value, origin); err != nil {
			problems = append(problems, problem{i + 1, err.Error()})
		}
		d.vars.add(value)
		d.items = append(d.items, rewrite.Item{Origin: rule.Origin, Value: value})
	}
	return d, problems, nil
}

// marker is the file in which the draft's rules seem to stand, a rule a line.
// It is beside the real one, where relative paths start.
func (d *draft) marker() string { return filepath.Join(filepath.Dir(d.path), "(draft)") }

func setLine(n *option.Node, line int) {
	n.Line = line
	for _, item := range n.Items {
		setLine(item, line)
	}
}

// file returns the topology with the draft's rules, each passed through
// prepare, in its pipeline and in any that shares its rules file.
func (d *draft) file(prepare func(*option.Node) *option.Node) *config.File {
	rules := &option.Node{File: d.marker(), Kind: option.List}
	for _, item := range d.items {
		rules.Items = append(rules.Items, prepare(item.Value))
	}
	file, pipelines := *d.File, rewrite.Without(d.Pipelines)
	file.Pipelines = pipelines
	for i, name := range pipelines.Keys {
		if path, _ := rulesFileOf(pipelines.Items[i]); name == d.pipeline || path == d.path {
			table := rewrite.Without(pipelines.Items[i], "rules", "rules_file")
			table.Keys, table.Items = append(table.Keys, "rules"), append(table.Items, rules)
			pipelines.Items[i] = table
		}
	}
	return &file
}

func asWritten(rule *option.Node) *option.Node { return rule }

// describe words problems for the page.
func (d *draft) describe(all []option.Problem) (problems []problem) {
	for _, p := range all {
		switch text := d.vars.hide(p.Text); {
		case p.File == d.marker():
			problems = append(problems, problem{p.Line, text})
		case p.File == "":
			problems = append(problems, problem{0, text})
		default:
			problems = append(problems, problem{0, fmt.Sprintf("%s:%d: %s", d.vars.hide(filepath.Base(p.File)), p.Line, text)})
		}
	}
	return problems
}

// A story is what the rules did with one sample.
type story struct {
	Before string        `json:"before"`
	Steps  []filter.Step `json:"steps"`
	After  string        `json:"after"` // empty if it did not come out
}

type previewReply struct {
	Problems []problem `json:"problems"`
	Stories  []story   `json:"stories"`
}

func (c *Console) preview(_ context.Context, r draftRequest) (reply previewReply, err error) {
	d, problems, err := c.readDraft(r)
	if err != nil || len(problems) > 0 {
		return previewReply{Problems: problems}, err
	}
	input, err := d.sampleOptions(r)
	if err != nil {
		return previewReply{Problems: d.describe(option.Problems(err))}, nil
	}
	runner, err := trial.New(d.file(d.withStandIns), d.pipeline, input)
	if err != nil {
		return previewReply{Problems: d.describe(option.Problems(err))}, nil
	}
	defer runner.Close()

	err = runner.Stream(strings.NewReader(r.Samples), true, func(result trial.Result) error {
		if result.Before == "" { // what rules held back until the end
			return nil
		}
		s := story{Before: shown(result.Before), Steps: slices.Clone(result.Steps)}
		for i, step := range s.Steps {
			s.Steps[i].Event = shown(step.Event)
		}
		for _, e := range result.Events.All() {
			s.After = shown(e.String())
		}
		reply.Stories = append(reply.Stories, s)
		if len(reply.Stories) == maxSamples {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return reply, err
}
