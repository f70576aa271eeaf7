package match

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A runeSet holds ranges of characters, in order and not touching.
type runeSet []runeRange

type runeRange struct{ lo, hi rune }

// setOf takes the first and last character of each range.
func setOf(ends string) runeSet {
	var set runeSet
	for pair := range slices.Chunk([]rune(ends), 2) {
		set = append(set, runeRange{pair[0], pair[1]})
	}
	return union(set)
}

func setOfTables(tables ...*unicode.RangeTable) runeSet {
	var set runeSet
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			set = append(set, runeRange{lo, hi})
			return
		}
		for r := lo; r <= hi; r += stride {
			set = append(set, runeRange{r, r})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(set)
}

// union also puts its arguments' ranges in order.
func union(sets ...runeSet) runeSet {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b runeRange) int { return int(a.lo - b.lo) })
	merged := all[:0]
	for _, r := range all {
		if last := len(merged) - 1; last >= 0 && r.lo <= merged[last].hi+1 {
			merged[last].hi = max(merged[last].hi, r.hi)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (s runeSet) complement() (others runeSet) {
	next := rune(0)
	for _, r := range s {
		if next < r.lo {
			others = append(others, runeRange{next, r.lo - 1})
		}
		next = r.hi + 1
	}
	if next <= unicode.MaxRune {
		others = append(others, runeRange{next, unicode.MaxRune})
	}
	return others
}

func (s runeSet) intersect(other runeSet) runeSet {
	return union(s.complement(), other.complement()).complement()
}

func (s runeSet) has(c rune) bool {
	lo, hi := 0, len(s)
	for lo < hi {
		switch mid := (lo + hi) / 2; {
		case c < s[mid].lo:
			hi = mid
		case c > s[mid].hi:
			lo = mid + 1
		default:
			return true
		}
	}
	return false
}

// folded adds the other cases of s's letters. With withinASCII, k and s do not
// bring in the Kelvin sign and the long s, nor those k and s.
func (s runeSet) folded(withinASCII bool) runeSet {
	var more runeSet
	for _, r := range s.intersect(casedLetters()) {
		for c := r.lo; c <= r.hi; c++ {
			for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
				if !s.has(other) && (!withinASCII || c < utf8.RuneSelf == (other < utf8.RuneSelf)) {
					more = append(more, runeRange{other, other})
				}
			}
		}
	}
	return union(s, more)
}

var casedLetters = sync.OnceValue(func() runeSet {
	set := setOf("ßß\u0390\u0390\u03b0\u03b0\u1fd3\u1fd3\u1fe3\u1fe3\ufb05\ufb06") // these fold, but have no case mapping
	for _, r := range unicode.CaseRanges {
		set = append(set, runeRange{rune(r.Lo), rune(r.Hi)})
	}
	return union(set)
})

var (
	anyRune  = runeSet{{0, unicode.MaxRune}}
	anyASCII = runeSet{{0, unicode.MaxASCII}}
	newline  = runeSet{{'\n', '\n'}}
)

func alphabetic() runeSet { return setOfTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic) }

func graphic() runeSet {
	visible := setOfTables(unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Cf, unicode.Co)
	return visible.intersect(setOfTables(unicode.White_Space).complement())
}

// posixSets makes the characters of each [[:name:]], which in Ruby go beyond ASCII.
var posixSets = map[string]func() runeSet{
	"alpha":  alphabetic,
	"alnum":  func() runeSet { return union(alphabetic(), setOfTables(unicode.Nd)) },
	"word":   func() runeSet { return union(alphabetic(), setOfTables(unicode.M, unicode.Nd, unicode.Pc)) },
	"digit":  func() runeSet { return setOfTables(unicode.Nd) },
	"xdigit": func() runeSet { return setOf("09AFaf") },
	"upper":  func() runeSet { return setOfTables(unicode.Lu, unicode.Other_Uppercase) },
	"lower":  func() runeSet { return setOfTables(unicode.Ll, unicode.Other_Lowercase) },
	"space":  func() runeSet { return setOfTables(unicode.White_Space) },
	"blank":  func() runeSet { return union(setOfTables(unicode.Zs), setOf("\t\t")) },
	"cntrl":  func() runeSet { return setOfTables(unicode.Cc) },
	"punct":  func() runeSet { return union(setOfTables(unicode.P), setOf("$$++<>^^``||~~")) },
	"graph":  graphic,
	"print":  func() runeSet { return union(graphic(), setOfTables(unicode.Z)) },
	"ascii":  func() runeSet { return anyASCII },
}

// posixSet returns the characters of [[:name:]], or nil.
func posixSet(name string) runeSet {
	if set := posixSets[name]; set != nil {
		return set()
	}
	return nil
}

// propertySet returns the characters of \p{name}, or nil. Case, spaces, hyphens
// and underscores do not matter in the name.
func propertySet(name string) runeSet {
	plain := strings.NewReplacer(" ", "", "-", "", "_", "")
	name = strings.ToLower(plain.Replace(name))
	switch name {
	case "any":
		return anyRune
	case "punct":
		return setOfTables(unicode.P)
	case "alphabetic", "uppercase", "lowercase":
		name = name[:len("alpha")]
	}
	if set := posixSet(name); set != nil {
		return set
	}
	for alias, category := range unicode.CategoryAliases {
		if strings.EqualFold(plain.Replace(alias), name) {
			return setOfTables(unicode.Categories[category])
		}
	}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts, unicode.Properties} {
		for known, table := range tables {
			if strings.EqualFold(plain.Replace(known), name) {
				return setOfTables(table)
			}
		}
	}
	return nil
}
