package filter

import (
	"errors"

	"github.com/skidway/skidway/event"
)

// idKey stands for the event's id in a condition, as it does in a template.
const idKey = "@id"

// idPredicate refuses a value that is no id, since it would silently match nothing.
func idPredicate(value string) (predicate, error) {
	text, _ := unquote(value)
	id, ok := event.ParseID([]byte(text))
	if !ok {
		return nil, errors.New("an event's id is 32 hexadecimal digits; for a field, write id or @@id")
	}
	return func(e event.Event) bool { return e.ID() == id }, nil
}
