package filter

import (
	"cmp"
	"errors"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/geoip"
	"github.com/skidway/skidway/filter/internal/cache"
	"github.com/skidway/skidway/filter/useragent"
)

// The rules in this file add what a database knows of a value. Each makes a JSON
// object for a value once, and remembers it.

const rememberedObjects = 8192

// mergeObject adds an object's members to the target, or to e if that is nil.
func mergeObject(e event.Event, target *event.Ref, object []byte) {
	v := e.Batch().Put(event.Object, object)
	if target == nil {
		e.ParseJSON(v)
	} else if kind, _, exists := target.Get(e); exists && kind != event.Object {
		target.Set(e, v)
	} else {
		target.Merge(e, v)
	}
}

type geoIPOptions struct {
	Field    fieldName   `key:"field" required:"true" help:"The field that holds an IP address."`
	Database option.Path `key:"database" required:"true" help:"A MaxMind file (.mmdb) of cities, countries or networks."`
	Target   fieldName   `key:"target" default:"geo" help:"The field to put the result under."`
	Names    string      `key:"names" default:"ecs" oneof:"ecs,logstash" help:"Whether the result has the names of ECS, or those that Logstash gives without it."`
	Fields   []string    `key:"fields" help:"The only names that the result is to have."`
}

func newGeoIP(o *geoIPOptions, env RuleEnv) (r Rule, _ error) {
	env.Watch(string(o.Database))
	field, target := o.Field.ref(), o.Target.ref()
	if target.Path() == field.Path() {
		return r, option.At("target", errors.New("would replace the address; name another field"))
	}
	layout, err := geoip.NewLayout(o.Names == "logstash", o.Fields)
	if err != nil {
		return r, option.At("fields", err)
	}
	db, err := geoip.Open(string(o.Database))
	if err != nil {
		return r, option.At("database", err)
	}
	first, objects := field.Member("0"), &cache.Cache[[]byte]{Size: rememberedObjects}
	r.Writes, r.revealsNothing = []event.Ref{target}, !layout.HasAddress()
	r.Apply = func(run *Run, e event.Event) Outcome {
		kind, text, exists := field.Get(e)
		if !exists || kind == event.Null {
			return Unchanged
		}
		if kind == event.Array {
			_, text, _ = first.Get(e)
		}
		object, known := objects.Get(text)
		if !known {
			address, isAddress := parseAddress(text)
			if !isAddress {
				return run.Fail("the field is no IP address")
			}
			var err error
			object, err = db.Describe(address, layout)
			if err != nil {
				return run.Fail("the database is damaged")
			}
			objects.Put(text, object)
		}
		if object == nil {
			return Unchanged
		}
		mergeObject(e, &target, object)
		return Changed
	}
	return r, nil
}

type userAgentOptions struct {
	Field  fieldName `key:"field" required:"true" help:"The field that holds a User-Agent header."`
	Target fieldName `key:"target" help:"The field to put the result under. The default is user_agent, or with Logstash's names the event itself."`
	Names  string    `key:"names" default:"ecs" oneof:"ecs,logstash" help:"Whether the result has the names of ECS, or those that Logstash gives without it."`
	Prefix string    `key:"prefix" help:"Text to put before each of Logstash's names."`
}

func newUserAgent(o *userAgentOptions, _ RuleEnv) (r Rule, _ error) {
	isFlat := o.Names == "logstash"
	if o.Prefix != "" && !isFlat {
		return r, option.At("prefix", errors.New(`goes only with names = "logstash"; use `+"`target`"))
	}
	field, objects := o.Field.ref(), &cache.Cache[[]byte]{Size: rememberedObjects / 4}
	var target, original *event.Ref
	if o.Target != "" || !isFlat {
		target = new(cmp.Or(o.Target, "user_agent").ref())
		r.Writes = []event.Ref{*target}
	}
	if target != nil && target.Path() == field.Path() { // the header is not to be lost
		original = new(target.Member("original"))
	}
	r.revealsNothing = original == nil
	r.Apply = func(run *Run, e event.Event) Outcome {
		header, exists := field.Value(e)
		if !exists || header.Kind != event.String || header.Len == 0 {
			return Unchanged
		}
		text := component.Cut(run.batch.Bytes(header), useragent.MaxSize)
		object, known := objects.Get(text)
		if !known {
			client := useragent.Parse(string(text))
			if isFlat {
				object = client.AppendFlat(nil, o.Prefix)
			} else {
				object = client.AppendECS(nil)
			}
			objects.Put(text, object)
		}
		mergeObject(e, target, object)
		if original != nil {
			original.Set(e, header)
		}
		return Changed
	}
	return r, nil
}
