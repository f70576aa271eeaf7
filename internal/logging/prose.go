package logging

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// components are the keys that say whose record it is.
var components = []string{"input", "pipeline", "filter", "route", "output", "broker", "dead_letters"}

// prose writes a record as a sentence on one line:
//
//	TIME LEVEL COMPONENT: MESSAGE: CAUSE (key=value ...) -> REMEDY
type prose struct {
	out   *log.Logger // for its lock
	level slog.Level
	attrs []slog.Attr
	group string
}

func (p prose) Enabled(_ context.Context, level slog.Level) bool { return level >= p.level }

func (p prose) WithAttrs(attrs []slog.Attr) slog.Handler {
	p.attrs = slices.Clone(p.attrs)
	for _, a := range attrs {
		p.attrs = append(p.attrs, slog.Attr{Key: p.group + a.Key, Value: a.Value})
	}
	return p
}

func (p prose) WithGroup(name string) slog.Handler {
	p.group += name + "."
	return p
}

func (p prose) Handle(_ context.Context, r slog.Record) error {
	attrs := slices.Clip(p.attrs)
	r.Attrs(func(a slog.Attr) bool {
		attrs = append(attrs, slog.Attr{Key: p.group + a.Key, Value: a.Value})
		return true
	})
	var who, cause, remedy string
	var details []string
	for i, a := range attrs {
		switch value := a.Value.Resolve().String(); {
		case i < len(p.attrs) && slices.Contains(components, a.Key):
			who += a.Key + " " + value + ": "
		case a.Key == "cause":
			cause += ": " + value
		case a.Key == "remedy":
			remedy += " -> " + value
		case value == "" || strings.ContainsAny(value, ` "=()`):
			details = append(details, a.Key+"="+strconv.Quote(value))
		default:
			details = append(details, a.Key+"="+value)
		}
	}
	if len(details) > 0 {
		cause += " (" + strings.Join(details, " ") + ")"
	}
	return p.out.Output(0, fmt.Sprintf("%s %-5s %s", r.Time.Format(time.DateTime), r.Level, Printable(who+r.Message+cause+remedy)))
}

// Printable keeps a peer's words from starting a line or steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
