package appender

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

const (
	longestValue = 128
	// longestName leaves room, under the usual 255, for rotation's suffixes.
	longestName = 224
)

// A Path is a template of a file's path.
type Path struct {
	template format.Template
	// base is where a relative path starts. It is no part of the template, since
	// it may have braces.
	base string
}

// UnmarshalOption reads the path from a settings file.
func (p *Path) UnmarshalOption(n *option.Node) error {
	if n.Kind != option.Text || n.Text == "" || strings.HasSuffix(n.Text, "/") {
		return errors.New(`must name a file, as "archive/{@timestamp:%Y-%m-%d}.jsonl" does`)
	}
	var base option.Path
	if !filepath.IsAbs(n.Text) {
		here := *n
		if !strings.HasPrefix(n.Text, "~/") { // which is refused
			here.Text = "."
		}
		if err := base.UnmarshalOption(&here); err != nil {
			return err
		}
	}
	p.base = string(base)
	return p.template.UnmarshalOption(n)
}

func (p *Path) fixed() bool { return p.template.IsFixed() }

// root returns the deepest directory that no event has a say in.
func (p *Path) root() string {
	prefix, _ := p.template.Prefix()
	return filepath.Join(p.base, filepath.Dir(prefix))
}

// appendName appends the name of e's file, which resolve makes a path of.
func (p *Path) appendName(dst []byte, e event.Event) []byte {
	return p.template.Append(dst, e, appendValue)
}

func (p *Path) resolve(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if len(part) > longestName && !p.fixed() {
			extension := filepath.Ext(part[len(part)-16:])
			parts[i] = string(appendShort(nil, []byte(part), longestName-len(extension))) + extension
		}
	}
	return filepath.Join(p.base, strings.Join(parts, "/"))
}

// appendValue keeps a value one visible part of one name.
func appendValue(dst, value []byte) []byte {
	if len(value) == 0 {
		return append(dst, '-')
	}
	if len(value) > longestValue {
		value = appendShort(nil, value, longestValue)
	}
	for i, r := range string(value) {
		if r == '/' || r == '.' && i == 0 || r == utf8.RuneError || unicode.IsControl(r) {
			r = '_'
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// appendShort cuts text to size, with a hash that keeps long texts apart.
func appendShort(dst, text []byte, size int) []byte {
	const hashSize = len("~0123456789abcdef")
	return fmt.Appendf(dst, "%s~%016x", component.Cut(text, size-hashSize), xxh3.Hash(text))
}
