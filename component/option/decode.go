package option

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Unmarshaler reads itself from a value of any shape. Its error follows the
// key in a sentence: "must be ...".
type Unmarshaler interface {
	UnmarshalOption(*Node) error
}

// A Spec is one declared option.
type Spec struct {
	Key, Help, Default string
	Min, Max           string
	OneOf              []string
	Required           bool
	Type               reflect.Type

	index []int
}

// Specs returns the options of a struct type, embedded structs included.
func Specs(t reflect.Type) (specs []Spec) {
	for _, f := range reflect.VisibleFields(t) {
		if tag := f.Tag.Get; tag("key") != "" {
			specs = append(specs, Spec{
				Key: tag("key"), Help: tag("help"), Default: tag("default"), Min: tag("min"), Max: tag("max"),
				OneOf:    strings.FieldsFunc(tag("oneof"), func(r rune) bool { return r == ',' }),
				Required: tag("required") == "true", Type: f.Type, index: f.Index,
			})
		}
	}
	return specs
}

// Decode fills the structs that targets point to from a table, which they
// share. It returns every Problem, joined; a key that none declares is one.
//
// A field may be a string, bool, int, float64, time.Duration, Unmarshaler,
// *Node (left as it is), struct, or a slice, string-keyed map or pointer of
// these. A pointer stays nil when its key is absent.
func Decode(table *Node, targets ...any) error {
	if table.Kind != Table {
		return table.Errorf("expected a table, not %s", table.quoted())
	}
	if err := table.refuseUnconverted(); err != nil {
		return err
	}
	var known []string
	var errs, missing []error
	for _, target := range targets {
		v := reflect.ValueOf(target).Elem()
		for _, spec := range Specs(v.Type()) {
			known = append(known, spec.Key)
			field, n := v.FieldByIndex(spec.index), table.Get(spec.Key)
			switch {
			case spec.Required && (n == nil || n.Kind == List && len(n.Items) == 0):
				missing = append(missing, table.Errorf("`%s` is missing. %s", spec.Key, spec.Help))
			case n != nil:
				errs = append(errs, spec.decode(n, field))
			case spec.Default != "":
				errs = append(errs, spec.decode(&Node{File: table.File, Line: table.Line, Text: spec.Default}, field))
			case isPlainStruct(field): // its own fields may have defaults
				errs = append(errs, Decode(&Node{File: table.File, Line: table.Line, Kind: Table}, field.Addr().Interface()))
			}
		}
	}
	for i, key := range table.Keys {
		if !slices.Contains(known, key) {
			remedy := Suggest(key, known)
			errs = append(errs, table.Items[i].Errorf("unknown key `%s`; %s", key, remedy))
			// A misspelt key is one mistake, not two.
			missing = slices.DeleteFunc(missing, func(err error) bool {
				meant, ok := strings.CutPrefix(remedy, "did you mean ")
				return ok && strings.Contains(err.Error(), strings.TrimSuffix(meant, "?")+" is missing")
			})
		}
	}
	return errors.Join(append(errs, missing...)...)
}

// TypeOf returns the one of types that the table's `type` names. Its kind is a
// word such as "input".
func TypeOf[T any](table *Node, kind string, types []T, name func(T) string) (none T, _ error) {
	if err := table.refuseUnconverted(); err != nil {
		return none, err
	}
	written := table.Get("type")
	var known []string
	for _, t := range types {
		known = append(known, name(t))
		if written != nil && written.Text == name(t) {
			return t, nil
		}
	}
	if written == nil {
		return none, table.Errorf("this %s has no `type`; %s", kind, Suggest("", known))
	}
	return none, written.Errorf("there is no %s type `%s`; %s", kind, written.Text, Suggest(written.Text, known))
}

// Unconverted is the key with which an importer marks a table that it could not
// complete. Its value says why, and no table that has it is valid.
const Unconverted = "unconverted"

func (n *Node) refuseUnconverted() error {
	if why := n.Get(Unconverted); why != nil {
		return why.Errorf("this was not converted: %s; decide what it is to do, and remove `%s`", why.Text, Unconverted)
	}
	return nil
}

func isPlainStruct(v reflect.Value) bool {
	_, custom := v.Addr().Interface().(Unmarshaler)
	return v.Kind() == reflect.Struct && !custom
}

func (s Spec) decode(n *Node, v reflect.Value) error {
	var errs []error
	for _, err := range flatten(s.assign(n, v)) {
		if _, located := errors.AsType[Problem](err); !located {
			err = n.Errorf("`%s` %v", s.Key, err)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s Spec) assign(n *Node, v reflect.Value) error {
	switch target := v.Addr().Interface().(type) {
	case **Node:
		*target = n
		return nil
	case Unmarshaler:
		if err := target.UnmarshalOption(n); err != nil {
			return err
		}
		return s.checkRange(v)
	}
	var errs []error
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return s.assign(n, v.Elem())
	case reflect.Slice:
		items := n.AsList()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			errs = append(errs, s.decode(item, v.Index(i)))
		}
	case reflect.Struct, reflect.Map:
		if n.Kind != Table {
			return fmt.Errorf("must be a table, not %s", n.quoted())
		}
		if v.Kind() == reflect.Struct {
			return Decode(n, v.Addr().Interface())
		}
		v.Set(reflect.MakeMap(v.Type()))
		for i, item := range n.Items {
			value := reflect.New(v.Type().Elem()).Elem()
			errs = append(errs, s.decode(item, value))
			v.SetMapIndex(reflect.ValueOf(n.Keys[i]), value)
		}
	default:
		if err := s.assignScalar(n, v); err != nil {
			return fmt.Errorf("%w, not %s", err, n.quoted())
		}
		if len(s.OneOf) > 0 && !slices.Contains(s.OneOf, n.Text) {
			return fmt.Errorf("cannot be %s; %s", n.quoted(), Suggest(n.Text, s.OneOf))
		}
		return s.checkRange(v)
	}
	return errors.Join(errs...)
}

// assignScalar takes a number or bool from a string too, so that a variable
// can supply it.
func (s Spec) assignScalar(n *Node, v reflect.Value) error {
	text := n.Text
	if n.Kind >= List {
		text = ""
	}
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := ParseDuration(text)
		v.SetInt(int64(d))
		return err
	case v.Kind() == reflect.String:
		v.SetString(text)
		if n.Kind >= List {
			return errors.New("must be a string")
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(text == "true")
		if text != "true" && text != "false" {
			return errors.New("must be true or false")
		}
	case v.CanInt():
		i, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(i)
		if err != nil {
			return errors.New("must be a whole number")
		}
	default:
		f, err := strconv.ParseFloat(text, 64)
		v.SetFloat(f)
		if err != nil || f-f != 0 {
			return errors.New("must be a number")
		}
	}
	return nil
}

func (s Spec) checkRange(v reflect.Value) error {
	amount := func(v reflect.Value) float64 { return v.Convert(reflect.TypeFor[float64]()).Float() }
	bound := func(text string) float64 {
		limit := reflect.New(v.Type()).Elem()
		if err := (Spec{}).assign(&Node{Text: text}, limit); err != nil {
			panic(fmt.Sprintf("option %s: a limit %v", s.Key, err))
		}
		return amount(limit)
	}
	if s.Min != "" && amount(v) < bound(s.Min) {
		return fmt.Errorf("must be at least %s", s.Min)
	}
	if s.Max != "" && amount(v) > bound(s.Max) {
		return fmt.Errorf("must be at most %s", s.Max)
	}
	return nil
}
