package journald

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// A unitFilter holds patterns of unit names. An empty one keeps every entry.
type unitFilter []string

func newUnitFilter(names []string) (filter unitFilter, _ error) {
	types := []string{".service", ".socket", ".target", ".device", ".mount", ".automount", ".swap", ".timer", ".path", ".slice", ".scope"}
	for _, name := range names {
		pattern := strings.ReplaceAll(name, `\`, `\\`) // systemd writes \x2d in names
		if _, err := path.Match(pattern, ""); err != nil || name == "" {
			return nil, fmt.Errorf("`%s` is not a unit's name or a pattern of names", name)
		}
		if !strings.ContainsAny(name, "*?[") && !slices.Contains(types, path.Ext(name)) {
			pattern += ".service"
		}
		filter = append(filter, pattern)
	}
	return filter, nil
}

// keeps reports whether an entry is from one of the units, or is what systemd or
// root says about one. Any program can write the fields without an underscore.
func (u unitFilter) keeps(e *entry) bool {
	if len(u) == 0 {
		return true
	}
	for _, f := range e.fields {
		var trusted bool
		switch string(e.name(f)) {
		case "_SYSTEMD_UNIT", "_SYSTEMD_USER_UNIT", "_SYSTEMD_SLICE":
			trusted = true
		case "UNIT":
			trusted = string(e.get("_PID")) == "1"
		case "OBJECT_SYSTEMD_UNIT", "COREDUMP_UNIT":
			trusted = string(e.get("_UID")) == "0"
		}
		if trusted && u.matches(string(e.value(f))) {
			return true
		}
	}
	return false
}

func (u unitFilter) matches(unit string) bool {
	return slices.ContainsFunc(u, func(pattern string) bool {
		matched, _ := path.Match(pattern, unit) // the pattern was checked
		return matched
	})
}
