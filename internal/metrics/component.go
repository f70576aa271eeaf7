package metrics

import "strings"

// A meaning is how a component's counter is shown.
type meaning struct {
	name, help string
	gauge      bool
}

var (
	receivedEvents = meaning{name: "received_events", help: "Events that came in."}
	receivedBytes  = meaning{name: "received_bytes", help: "Bytes that came in."}
	passedEvents   = meaning{name: "passed_events", help: "Events that were passed on."}
	addedEvents    = meaning{name: "added_events", help: "Events that filters added by splitting others."}
	deadEvents     = meaning{name: "dead_lettered_events", help: "Events that became dead letters."}
)

// meanings has the counters that need more than their own name.
var meanings = map[string]meaning{
	"events": receivedEvents, "in": receivedEvents, "events_in": receivedEvents,
	"bytes": receivedBytes, "bytes_in": receivedBytes,
	"out": passedEvents, "events_out": passedEvents,
	"added": addedEvents, "split_added": addedEvents,
	"dead_letters": deadEvents, "dead_lettered": deadEvents,

	"bytes_out":           {name: "passed_bytes", help: "Bytes that were passed on."},
	"removed":             {name: "removed_events", help: "Events that the steps dropped, or moved to a stream."},
	"sent":                {name: "sent_events", help: "Events that a destination accepted."},
	"resent":              {name: "resent_events", help: "Events sent again after a failure."},
	"redelivered":         {name: "redelivered_events", help: "Events given to another peer, because the first died or was late."},
	"truncated":           {name: "truncated_events", help: "Events cut at max_event_size."},
	"bypassed":            {name: "bypassed_events", help: "Events that the filter was not meant to see."},
	"passed_on_failure":   {name: "unfiltered_events", help: "Events passed on unfiltered, as on_failure says."},
	"unjournaled_at_stop": {name: "unjournaled_events", help: "Events read but in no journal when the input stopped."},
	"gaps":                {name: "gaps", help: "Times that events may have been missed; the log and skidway top say where."},
	"overflowed":          {name: "overflowed_events", help: "Events of a stopping input that a full journal could not take, and that wait among the dead letters for room."},
	"connections":         {name: "connections", help: "Connections accepted."},

	"peers":              {"peers", "ZeroMQ peers that are connected.", true},
	"receivers":          {"receivers", "Peers that are connected to the backend.", true},
	"unread_bytes":       {"unread_bytes", "Bytes of files that are yet to be read.", true},
	"members":            {"members", "Processes that report to the fleet broker, or have done.", true},
	"workers":            {"workers", "Workers that are connected.", true},
	"open_files":         {"open_files", "Files held open.", true},
	"deleted_files_held": {"deleted_files_held", "Deleted files that are still being read.", true},
}

// Component adds the counters of an input, output or the like, and the number
// of its faults. It returns s with the component's label.
func (s Scrape) Component(kind, name string, counts map[string]int64, faults int) Scrape {
	s.With("kind", kind).With("name", name).Gauge("component_faults", "Faults that have not healed; the log and skidway top give their causes.", float64(faults))
	s = s.With(kind, name)
	for counter, value := range counts {
		reason, dropped := strings.CutPrefix(counter, "dropped_")
		switch m, known := meanings[counter]; {
		case dropped:
			s.With("reason", reason).Counter(kind+"_dropped_events", "Events discarded, by reason.", value)
		case m.gauge:
			s.Gauge(kind+"_"+m.name, m.help, float64(value))
		case known:
			s.Counter(kind+"_"+m.name, m.help, value)
		default:
			s.Counter(kind+"_"+counter, "Count of "+strings.ReplaceAll(counter, "_", " ")+".", value)
		}
	}
	return s
}

// Problems adds what the diagnosis has found, counted by state, severity, kind and name.
func (s Scrape) Problems(counts map[[4]string]int) {
	s.Flag("well", "1 while skidway top says that all is well.", len(counts) == 0)
	for key, count := range counts {
		s.With("state", key[0]).With("severity", key[1]).With("kind", key[2]).With("name", key[3]).
			Gauge("problems", "What skidway top shows as needing attention.", float64(count))
	}
}
