package parse

import (
	"slices"

	"github.com/skidway/skidway/event"
)

// ecsObjects are the fields that formats give as text, and that Beats and others
// who follow ECS send as objects. Each has the name that ECS gives the text.
var ecsObjects = []struct {
	name event.Name
	text event.Ref
}{
	{hostField, event.NewRef("host.name")},
	{userField, event.NewRef("user.name")},
	{clientField, event.NewRef("client.address")},
	{agentField, event.NewRef("user_agent.original")},
}

// spareObjects moves an added field to its ECS name, if it would replace an object.
// The object's members would be lost, and an index would get the field in two forms.
func (r *record) spareObjects() {
	if r.had == 0 {
		return
	}
	for _, object := range ecsObjects {
		if old, had := r.event.Get(object.name); !had || old.Kind != event.Object {
			continue
		}
		fields, key := r.event.Fields(), r.batch.Key(object.name)
		i := slices.IndexFunc(fields[r.had:], func(f event.Field) bool { return f.Key == key })
		if i < 0 {
			continue
		}
		text := fields[r.had+i].Value
		r.event.Truncate(len(slices.Delete(fields, r.had+i, r.had+i+1)))
		object.text.Set(r.event, text)
	}
}
