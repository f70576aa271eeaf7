// Package parse turns the text of log records into fields.
//
// A parser's values point into the record wherever they can, so that parsing
// copies and allocates nothing.
package parse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/internal/cache"
	"github.com/skidway/skidway/internal/container"
)

// A Library finds parsers by name: the built-in ones, and those that a
// topology file defines.
type Library struct {
	named *option.Node
	types []Type
	// used and files are what Used returns.
	used, files []string
}

// NewLibrary takes the [parsers] table, or nil, and the types that parsers may have.
// A named parser's variables are filled in, and its options decoded, only when it
// is used.
func NewLibrary(parsers *option.Node, types []Type) *Library {
	return &Library{named: cmp.Or(parsers, &option.Node{Kind: option.Table}), types: types}
}

// Get returns a parser that tries each of the named ones in turn, or nil for
// plain text. Times without an offset are read in zone, or else the machine's.
func (l *Library) Get(names []string, zone *time.Location) (component.Parser, error) {
	var parsers firstOf
	var errs []error
	names = slices.Compact(slices.Clone(names))
	for i, name := range names {
		p, err := l.build(name, newClock(zone))
		if _, catchesAll := p.(plainText); catchesAll && i < len(names)-1 {
			err = fmt.Errorf("parser `%s` takes every record, so `%s` is never tried; put it last", name, names[i+1])
		}
		parsers, errs = append(parsers, p), append(errs, err)
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return nil, err
	case len(parsers) > 1 && parsers[0] == container.Parser{}:
		return inContainer{parsers[1:]}, nil
	case slices.ContainsFunc(parsers, func(p component.Parser) bool { _, is := p.(*csv); return is }):
		return &headed{firstOf: parsers, usual: parsers, bySource: cache.Cache[component.Parser]{Size: mostSources}}, nil
	case len(parsers) > 1:
		return parsers, nil
	case len(parsers) == 0 || parsers[0] == plainText{}:
		return nil, nil
	}
	return parsers[0], nil
}

// InPlace returns the parser for a regex, or else a pattern, that stands in a rule.
func InPlace(regex, pattern string, zone *time.Location) (component.Parser, error) {
	if regex != "" {
		return (&regexOptions{regex}).build(newClock(zone))
	}
	return (&patternOptions{pattern}).build(newClock(zone))
}

// Used returns the named parsers that were asked for so far, and the files and
// directories that they read, whether or not they could be built.
func (l *Library) Used() (names, files []string) { return l.used, l.files }

// Check builds every named parser, and returns their problems.
func (l *Library) Check() error {
	var errs []error
	for _, name := range l.named.Keys {
		_, err := l.build(name, newClock(nil))
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (l *Library) build(name string, c clock) (component.Parser, error) {
	if table := l.named.Get(name); table != nil {
		l.used = append(l.used, name)
		return l.buildNamed(table, c)
	}
	var builtIn []string
	for _, t := range l.types {
		builtIn = append(builtIn, t.Name)
	}
	i := slices.Index(builtIn, name)
	if i < 0 {
		return nil, fmt.Errorf("unknown parser `%s`; %s", name, option.Suggest(name, slices.Concat(l.named.Keys, builtIn)))
	}
	options := l.types[i].Options()
	if option.Decode(&option.Node{Kind: option.Table}, options) != nil {
		return nil, fmt.Errorf("parser `%s` needs options; define it under [parsers.NAME] with type = %[1]q, and use that name", name)
	}
	return l.types[i].build(options, c)
}

func (l *Library) buildNamed(table *option.Node, c clock) (component.Parser, error) {
	table, _, err := table.Expand()
	if err != nil {
		return nil, err
	}
	kind, err := option.TypeOf(table, "parser", l.types, func(t Type) string { return t.Name })
	if err != nil {
		return nil, err
	}
	options := kind.Options()
	var common struct {
		Type string `key:"type" help:"The kind of parser."`
	}
	if err := option.Decode(table, &common, options); err != nil {
		return nil, err
	}
	if reader, ok := options.(interface{ Files() []string }); ok {
		l.files = append(l.files, reader.Files()...)
	}
	p, err := kind.build(options, c)
	return p, table.Locate(err)
}

// firstOf tries parsers in turn.
type firstOf []component.Parser

func (parsers firstOf) Parse(e event.Event, text event.Value) bool {
	return slices.ContainsFunc(parsers, func(p component.Parser) bool { return p.Parse(e, text) })
}

// inContainer applies parsers to what a container's line wraps. What none
// takes is plain text, as most containers write some.
type inContainer struct{ parsers firstOf }

func (p inContainer) Parse(e event.Event, text event.Value) bool {
	if !(container.Parser{}).Parse(e, text) {
		return p.parsers.Parse(e, text)
	}
	inner, _ := e.Get(event.Message)
	e.Delete(event.Message)
	if !p.parsers.Parse(e, inner) {
		e.Set(event.Message, inner)
	}
	return true
}
