package console

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
)

// This file keeps from the browser the secrets that the file spells out.

// placeholder stands for one. For a rule inside another, it says which of those held it.
var placeholder = regexp.MustCompile(`\[hidden(?: (\d+))?\]`)

// withoutSecrets returns a copy of a rule for the browser.
func (t topology) withoutSecrets(rule *option.Node) *option.Node {
	masked := cloneNode(rule)
	for number, r := range filter.AllRules([]*option.Node{masked}) {
		for i, key := range r.Keys {
			if text := r.Items[i].Text; !t.fieldOf(r, key).secret || reference.FindString(text) == text {
				continue
			}
			r.Items[i] = &option.Node{Text: "[hidden]"}
			if number > 0 {
				r.Items[i].Text = fmt.Sprintf("[hidden %d]", number)
			}
		}
	}
	return masked
}

// restoreSecrets fills in the placeholders of a rule from the one that it began as,
// which may be nil.
func (t topology) restoreSecrets(rule, origin *option.Node) error {
	originals := filter.AllRules([]*option.Node{origin})
	for _, r := range filter.AllRules([]*option.Node{rule}) {
		for i, key := range r.Keys {
			found := placeholder.FindStringSubmatch(r.Items[i].Text)
			if found == nil || !t.fieldOf(r, key).secret {
				continue
			}
			if found[0] != r.Items[i].Text {
				return fmt.Errorf("`%s` is hidden, so it cannot be edited in part; type its whole value", key)
			}
			number, _ := strconv.Atoi(found[1]) // none is the rule itself
			if number >= len(originals) || originals[number].Get(key) == nil {
				return fmt.Errorf("`%s` was copied while hidden; type its value, or better a ${VARIABLE}", key)
			}
			r.Items[i].Text = originals[number].Get(key).Text
		}
	}
	return nil
}
