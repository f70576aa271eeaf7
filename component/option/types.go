package option

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A Path names a file. A relative one starts at the settings file.
type Path string

// UnmarshalOption reads the path and makes it absolute.
func (p *Path) UnmarshalOption(n *Node) error {
	if n.Kind != Text || n.Text == "" {
		return fmt.Errorf("must be a path, not %s", n.quoted())
	}
	if strings.HasPrefix(n.Text+"/", "~/") {
		return errors.New("starts with ~, which only a shell fills in; write ${HOME}")
	}
	*p = Path(n.resolve(n.Text))
	return nil
}

// A Secret is text that is never shown. Convert it with string() to use it.
type Secret string

const hidden = "[hidden]"

func (Secret) String() string { return hidden }

// GoString keeps the secret out of %#v.
func (Secret) GoString() string { return hidden }

// LogValue keeps the secret out of logs.
func (Secret) LogValue() slog.Value { return slog.StringValue(hidden) }

// A Size is a number of bytes, written as 1024, "64MiB" or "5GB".
type Size int64

var (
	sizeForm  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]*)$`)
	sizeUnits = map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
)

// UnmarshalOption reads the size.
func (s *Size) UnmarshalOption(n *Node) error {
	if parts := sizeForm.FindStringSubmatch(strings.ToLower(n.Text)); parts != nil {
		amount, _ := strconv.ParseFloat(parts[1], 64)
		if unit, ok := sizeUnits[parts[2]]; ok && amount*unit < math.MaxInt64/2 {
			*s = Size(amount * unit)
			return nil
		}
	}
	return fmt.Errorf(`must be a size such as "64MiB" or "5GB", not %s`, n.quoted())
}

func (s Size) String() string {
	amount := float64(s)
	for _, unit := range []string{"B", "KiB", "MiB", "GiB"} {
		if amount < 1024 {
			return strings.TrimSuffix(fmt.Sprintf("%.1f", amount), ".0") + " " + unit
		}
		amount /= 1024
	}
	return fmt.Sprintf("%.1f TiB", amount)
}

// ParseDuration is time.ParseDuration with days, as in "7d" or "1d12h", and
// without negative amounts. The days come first.
func ParseDuration(text string) (time.Duration, error) {
	var total time.Duration
	if days, rest, ok := strings.Cut(text, "d"); ok {
		hours, err := time.ParseDuration(days + "h")
		if err != nil || hours < 0 || strings.ContainsFunc(days, unicode.IsLetter) || hours > math.MaxInt64/48 {
			return 0, errDuration
		}
		total, text = 24*hours, cmp.Or(rest, "0")
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || total+rest < 0 {
		return 0, errDuration
	}
	return total + rest, nil
}

var errDuration = errors.New(`must be a duration such as "500ms", "30s", "12h" or "7d"`)
