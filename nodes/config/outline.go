package config

import (
	"errors"
	"os"
	"slices"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
)

// OutlineError returns what is wrong with the file's sections, routes and
// nodes, leaving aside what depends on a variable. It is nil or an *Error.
func (f *File) OutlineError() error {
	unfilled := map[int]bool{}
	for _, p := range option.Problems(f.unfilled) {
		unfilled[p.Line] = true
	}
	var problems []error
	for _, p := range option.Problems(errors.Join(f.problems...)) {
		if !unfilled[p.Line] {
			problems = append(problems, p)
		}
	}
	return AsError(problems...)
}

// hasRule reports whether a pipeline of any node has a rule of this type.
func (f *File) hasRule(ruleType string) bool {
	return slices.ContainsFunc(f.Pipelines.Items, func(pipeline *option.Node) bool {
		rules, _ := OutlineRules(pipeline)
		return slices.ContainsFunc(rules, func(rule *option.Node) bool { return OutlineText(rule.Get("type")) == ruleType })
	})
}

// OutlineRules returns a pipeline's rules, nested ones too, and the files that it names, as far
// as they can be read, whether or not it would compile.
func OutlineRules(pipeline *option.Node) (rules []*option.Node, files []string) {
	named := func(value *option.Node) (path option.Path) {
		if value != nil {
			if filled, _, _ := value.Expand(); path.UnmarshalOption(filled) == nil {
				files = append(files, string(path))
			}
		}
		return path
	}
	rules = pipeline.Get("rules").AsList()
	if path := string(named(pipeline.Get("rules_file"))); path != "" {
		content, _ := os.ReadFile(path) // none, which does not parse
		if root, err := option.ParseJSON(path, content); err == nil {
			_, read, _ := root.Expand()
			rules, files = root.AsList(), append(files, read...)
		}
	}
	rules = filter.AllRules(rules)
	for _, rule := range rules {
		named(rule.Get("file"))
		named(rule.Get("database"))
	}
	return rules, files
}

// OutlineText returns a value with its variables filled in or, failing that, as written.
func OutlineText(n *option.Node) string { return textOf(Outline(n)) }

// textOf returns "" for a value that is absent.
func textOf(n *option.Node) string {
	if n == nil {
		return ""
	}
	return n.Text
}
