package operate

import (
	"fmt"
	"maps"
	"time"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/metrics"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
)

func describe(s metrics.Scrape, status nodes.Status) {
	const reloads = "Reloads of the topology file, by result."
	s.With("result", "applied").Counter("reloads", reloads, status.Reloads.Applied)
	s.With("result", "rejected").Counter("reloads", reloads, status.Reloads.Rejected)
	s.Flag("last_reload_successful", "0 while the file on disk is not the one that runs.", status.Reloads.Error == "")

	for _, in := range status.Inputs {
		component(s, "input", in.Health, "events", "bytes", "parse_failures", "truncated", observe.GapCounter)
	}
	for _, route := range status.Routes {
		component(s, "route", route.Health, "in", "added", "out", "removed", "dead_letters")
	}
	for _, step := range status.Steps {
		if labelled := component(s, step.Type, step.Health); step.Type == "filter" {
			describeDeadLetters(s, step.Name, step.DeadLetters)
		} else {
			describeRules(labelled, step)
		}
	}
	for _, out := range status.Outputs {
		j := out.Journal
		maps.Copy(out.Counts, map[string]int64{"dropped_journal_full": j.DroppedFull, "dropped_max_age": j.DroppedAge, "dropped_damaged": j.Damaged})
		labelled := component(s, "output", out.Health, "sent", "resent", "added", "dead_letters")
		describeJournal(labelled, j, status.Time)
		labelled.Counter("journal_lost_events", "Stored events that were damaged or deleted, over all restarts.", out.Balance.Lost+out.DeadLetterBalance.Lost)
		describeDestinations(labelled, out.Destinations)
		describeDeadLetters(s, out.Name, out.DeadLetters)
	}
	for _, broker := range status.Brokers {
		component(s, "broker", broker)
	}
	s.Problems(diagnosis.CountProblems(status.Findings))
	var orphaned int64
	for _, orphan := range status.Orphans {
		orphaned += orphan.Events
	}
	s.Gauge("orphaned_events", "Events on disk that nothing in the file drains.", float64(orphaned))
}

// component shows the standing counters from zero, so that rate sees their first step.
func component(s metrics.Scrape, kind string, h nodes.Health, standing ...string) metrics.Scrape {
	for _, name := range standing {
		h.Counts[name] += 0
	}
	return s.Component(kind, h.Name, h.Counts, len(h.Troubles))
}

func describeRules(s metrics.Scrape, step nodes.StepStatus) {
	names := distinct{}
	for _, r := range step.Rules {
		s := s.With("rule", names.of(r.Name)).With("type", r.Type)
		s.Counter("rule_matched_events", "Events that reached the rule and met its condition.", r.Matched)
		s.Counter("rule_changed_events", "Events that the rule changed.", r.Changed)
		s.Counter("rule_dropped_events", "Events that the rule dropped.", r.Dropped)
		s.Counter("rule_moved_events", "Events that the rule moved to a stream.", r.Moved)
		s.Counter("rule_failed_events", "Events that the rule failed on, and tagged.", r.Failed)
	}
	for _, m := range step.Metrics() { // these have only the labels that the user chose
		describe := s.UserMetric(m.Name, m.Help, m.Labels, m.Buckets)
		for _, series := range m.Series {
			describe(series.Labels, series.Sum, series.Counts)
		}
	}
}

func describeJournal(s metrics.Scrape, j journal.Stats, now time.Time) {
	var age time.Duration
	if j.Events > 0 {
		age = max(now.Sub(j.Oldest), 0)
	}
	s.Counter("journal_written_events", "Events synced to the journal.", j.Written)
	s.Gauge("journal_backlog_events", "Events waiting to be delivered.", float64(j.Events))
	s.Gauge("journal_backlog_bytes", "The compressed size of the waiting events.", float64(j.Bytes))
	s.Gauge("journal_backlog_age_seconds", "How long the oldest waiting event has waited.", age.Seconds())
	s.Gauge("journal_retained_events", "Delivered events kept for search and replay.", float64(j.Retained))
	s.Gauge("journal_disk_bytes", "Disk that the journal takes.", float64(j.Disk))
	s.Gauge("journal_max_size_bytes", "The journal's max_size.", float64(j.MaxSize))
	s.Flag("journal_full", "1 while the journal is at max_size, or its disk takes no writes.", j.Full)
}

func describeDestinations(s metrics.Scrape, all []observe.Destination) {
	names := distinct{}
	for _, d := range all {
		s := s.With("destination", names.of(d.Name))
		s.Flag("destination_up", "1 while the destination is connected and not failing.", d.Up)
		s.Counter("destination_sent_events", "Events that the destination accepted.", d.Events)
		s.Counter("destination_sent_bytes", "Bytes handed to the destination's sender.", d.Bytes)
		s.Counter("destination_connects", "Connections made; all but each sender's first are reconnects.", d.Connects)
		s.Histogram("destination_ack_duration", "Time from a send to its answer.", observe.AnswerBuckets[:], d.Answers[:], d.AnswerTime)
	}
}

func describeDeadLetters(s metrics.Scrape, owner string, dead journal.Stats) {
	s = s.With("name", owner)
	s.Gauge("dead_letters_events", "Dead letters that an output or filter holds.", float64(dead.Events))
	s.Gauge("dead_letters_disk_bytes", "Disk that the dead letters take.", float64(dead.Disk))
	s.Flag("dead_letters_full", "1 while full dead letters pause their output or filter.", dead.Full)
}

// distinct numbers repeated names, such as two URLs that differ only in their
// paths. Two series with the same labels would fail the scrape.
type distinct map[string]bool

func (taken distinct) of(name string) string {
	label := name
	for n := 2; taken[label]; n++ {
		label = fmt.Sprintf("%s (%d)", name, n)
	}
	taken[label] = true
	return label
}
