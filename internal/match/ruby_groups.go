package match

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// parseRuby returns the tree of expr, in which . takes a newline, and the names
// of its groups as Ruby.Groups has them.
func parseRuby(expr string) (tree *node, names []string, err error) {
	p := rubyParser{rest: expr, flags: flags{dotTakesNewline: true}}
	tree = p.choice()
	if p.rest != "" {
		p.fail(p.rest, "a `)` has no opening `(`; write `\\)` for the character itself")
	}
	if p.err != nil {
		return nil, nil, p.err
	}
	g := groupTable{names: []string{""}, byName: map[string][]*node{}}
	// As in Ruby, plain parentheses capture only if no group has a name. Even then
	// only a reference could use them.
	numbered := !slices.ContainsFunc(p.groups, func(n *node) bool { return n.name != "" }) &&
		tree.contains(opBackreference, opCondition, opCall)
	for i, group := range p.groups {
		key := group.name
		if numbered {
			key = strconv.Itoa(i + 1)
		}
		if key != "" {
			group.groups, g.byName[key] = []int{len(g.names)}, append(g.byName[key], group)
			g.names = append(g.names, group.name)
		}
	}
	tree, err = g.resolve(tree, 0)
	return tree, g.names, err
}

// A groupTable ties the references in a tree to its groups.
type groupTable struct {
	names  []string
	byName map[string][]*node
	open   []*node // the groups round the node being resolved
	size   int
}

// resolve returns a copy of n without the groups that capture nothing, and with
// each call replaced by the group that it calls.
func (g *groupTable) resolve(n *node, depth int) (*node, error) {
	g.size += 1 + len(n.set)
	if g.size > largestSize || depth > 4*deepestGroup {
		return nil, errTooLarge
	}
	resolved := *n
	switch n.op {
	case opGroup:
		if n.groups == nil {
			return g.resolve(n.subs[0], depth+1)
		}
		g.open = append(g.open, n)
		defer func() { g.open = g.open[:len(g.open)-1] }()
	case opBackreference, opCondition, opCall:
		targets := g.byName[n.name]
		g.size += len(targets)
		switch {
		case targets == nil && strings.Trim(n.name, "+-"+decimalDigits) == "" && len(g.names) > 1:
			return nil, fmt.Errorf("group %s cannot be referred to by number; give it a name, and write `\\k<name>`", n.name)
		case targets == nil:
			return nil, fmt.Errorf("there is no group `%s` to refer to", n.name)
		case n.op == opCall && slices.Contains(g.open, targets[0]):
			return nil, errors.New("group `" + n.name + "` calls itself with `\\g`, which is not supported")
		case n.op == opCall:
			return g.resolve(targets[0], depth+1)
		}
		for _, target := range slices.Backward(targets) { // Ruby tries the last of a name first
			resolved.groups = append(resolved.groups, target.groups...)
		}
	}
	resolved.subs = make([]*node, len(n.subs))
	for i, sub := range n.subs {
		var err error
		resolved.subs[i], err = g.resolve(sub, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return &resolved, nil
}
