// Package redact finds secrets in events and hides them.
//
// An event takes two passes. The first finds secrets: by a field's name, by a
// name inside text, by shape. The second replaces them, and the same values
// wherever else they stand.
//
// Text is decoded first, so that no finder needs to know about escapes. A secret
// with a name is then read in four steps: the name (names.go, in the form of
// fold.go), the separator (pair.go), whether the value is a secret (sense.go),
// and where it ends (extent.go).
package redact

import (
	"errors"
	"math"
	"slices"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event/swar"
	"github.com/skidway/skidway/internal/match"
)

// Options are the keys of a redact rule.
type Options struct {
	Fields   []string      `key:"fields" help:"Names whose values are hidden: whatever their case and separators, at any depth and inside text. A name may begin or end with *."`
	Patterns []string      `key:"patterns" help:"Regular expressions whose matches are hidden; or only the group (?P<secret>...), if there is one."`
	Detect   []string      `key:"detect" oneof:"credentials,email,card,iban,phone,ip,jwt,bearer,url_password" help:"Kinds of value that are found by their shape or their usual names."`
	Action   string        `key:"action" default:"replace" oneof:"replace,remove,hash" help:"What becomes of a value."`
	With     *string       `key:"with" help:"What replace puts in a value's place, instead of [REDACTED]."`
	Key      option.Secret `key:"key" help:"The key with which hash computes HMAC-SHA256."`
}

type action uint8

const (
	replace action = iota
	remove
	hash
)

// A Rule is a compiled redact rule. Workers apply it.
type Rule struct {
	names    names
	finders  []*finder
	emails   bool
	commands bool // a list may be the arguments of a program
	// shortest is the size under which text holds no secret, e-mail aside.
	shortest int

	action action
	with   []byte
	key    []byte
}

// A finder appends the spans of the secrets in text, which is never shorter
// than shortest.
type finder struct {
	find     func(found []span, text []byte) []span
	shortest int
	// mayBeIn is false only if find would find nothing in any part of text.
	mayBeIn func(text []byte) bool
}

// A span is where a secret stands in some text.
type span struct {
	start, end int
	// quoteStart and quoteEnd hold the quote to put around the replacement, where
	// JSON inside text would otherwise break.
	quoteStart, quoteEnd int
	doubtful             bool // it is a card number only if the text or its key speaks of cards
}

// New compiles a rule.
func New(o Options) (*Rule, error) {
	r := &Rule{shortest: math.MaxInt, emails: slices.Contains(o.Detect, "email"), commands: slices.Contains(o.Detect, "credentials")}
	errs := []error{r.setAction(o)}
	if len(o.Fields)+len(o.Patterns)+len(o.Detect) == 0 {
		errs = append(errs, errors.New("a redact rule needs `fields`, `patterns` or `detect` to say what to hide"))
	}
	for _, name := range o.Fields {
		errs = append(errs, option.At("fields", r.AddName(name)))
	}
	for _, kind := range o.Detect {
		for _, f := range detectors[kind].finders {
			r.addFinder(f)
		}
		if known := detectors[kind].names; known != nil {
			r.names.addKnown(known())
			r.shortest = shortestPair
		}
	}
	for _, expr := range o.Patterns {
		errs = append(errs, option.At("patterns", r.addPattern(expr)))
	}
	return r, errors.Join(errs...)
}

func (r *Rule) setAction(o Options) error {
	switch {
	case o.Action == "hash" && o.Key == "":
		return errors.New("`action = \"hash\"` needs a `key`, such as \"${HASH_KEY}\": without one, values could be guessed from their hashes")
	case o.Action != "hash" && o.Key != "":
		return option.At("key", errors.New("is the secret for `action = \"hash\"`; names to hide go in `fields`"))
	case o.Action != "replace" && o.With != nil:
		return option.At("with", errors.New("goes only with `action = \"replace\"`"))
	case o.Action == "hash":
		r.action, r.key = hash, []byte(o.Key)
	case o.Action == "remove":
		r.action = remove
	case o.With != nil:
		r.with = []byte(*o.With)
	default:
		r.with = []byte("[REDACTED]")
	}
	return nil
}

const shortestPair = len("k=x")

// AddName adds one to the names whose values are hidden. It must come before
// the rule's first Worker.
func (r *Rule) AddName(name string) error {
	if err := r.names.add(name); err != nil {
		return err
	}
	r.shortest = min(r.shortest, shortestPair)
	return nil
}

// HidesName reports whether the rule hides a field with this name.
func (r *Rule) HidesName(name string) bool {
	var path folded
	path.add([]byte(name))
	return r.names.senseOfKey(&path, 0) >= token
}

// NamesAfter returns the rest of each listed name that starts with prefix,
// whatever the case and separators of the two.
func (r *Rule) NamesAfter(prefix string) []string { return r.names.after(prefix) }

func (r *Rule) addFinder(f *finder) {
	if !slices.Contains(r.finders, f) {
		r.finders, r.shortest = append(r.finders, f), min(r.shortest, f.shortest)
	}
}

func (r *Rule) addPattern(expr string) error {
	re, err := match.Compile(expr)
	if err != nil {
		return err
	}
	if expr == "" {
		return errors.New("an empty expression hides nothing")
	}
	group := max(0, slices.Index(re.Groups, "secret"))
	r.addFinder(&finder{shortest: 1, mayBeIn: re.MayBeIn, find: func(found []span, text []byte) []span {
		if !re.Each(text, group, func(start, end int) { found = append(found, span{start: start, end: end}) }) {
			return append(found, span{end: len(text)}) // hidden whole, which keeps time linear
		}
		return found
	}})
	return nil
}

// A detector is one value of `detect`.
type detector struct {
	finders []*finder
	names   func() *index
}

var (
	jwtFinder    = &finder{findTokens, shortestToken, holding("eyJ")}
	bearerFinder = &finder{bearer.find, len("bearer x"), bearer.mayBeIn}
	urlFinder    = &finder{findURLPasswords, len("://:x@"), holding("://")}
)

// detectors lacks email, for which text is marked.
var detectors = map[string]detector{
	"card":         {finders: []*finder{{findCards, fewestCardDigits, mayHoldCard}}},
	"iban":         {finders: []*finder{{findIBANs, shortestIBAN, anyText}}},
	"phone":        {finders: []*finder{{findPhones, fewestPhoneDigits, anyText}}, names: phoneNames},
	"ip":           {finders: []*finder{{findIPv4, len("1.1.1.1"), mayHoldIPv4}, {findIPv6, len("::1"), mayHoldIPv6}}},
	"jwt":          {finders: []*finder{jwtFinder}},
	"bearer":       {finders: []*finder{bearerFinder}},
	"url_password": {finders: []*finder{urlFinder}},
	"credentials": {names: credentialNames, finders: []*finder{
		jwtFinder, bearerFinder, urlFinder,
		{basic.find, len("basic dTpw"), basic.mayBeIn},
		{findLogins, len("u:p@/"), holding("@")},
		{findPrivateKeys, len("BEGIN PRIVATE KEY"), anyText},
		{findIssuedTokens, shortestToken, anyText},
		{findPasswordHashes, shortestToken, holding("$")},
		{findCommands, len("7z -px"), anyText},
	}},
}

func holding(part string) func([]byte) bool {
	wanted := []byte(part)
	return func(text []byte) bool { return swar.Contains(text, wanted) }
}

// anyText is the mayBeIn of a finder that has no quicker test than to search.
func anyText([]byte) bool { return true }
