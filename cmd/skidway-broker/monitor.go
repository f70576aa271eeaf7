package main

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// A monitor diagnoses the broker, for its metrics and its fleet. The lock guards the examiner.
type monitor struct {
	settings *settings
	report   *observe.Reporter
	started  time.Time

	mu       sync.Mutex
	examiner diagnosis.Examiner
}

func (m *monitor) examine() (observe.Health, []diagnosis.Finding) {
	m.mu.Lock()
	defer m.mu.Unlock()
	health := m.report.Health(m.settings.Topology, "broker")
	m.examiner.Begin(time.Now())
	broker.Diagnose(&m.examiner, health)
	var certificates []transport.TLS
	for _, settings := range []*transport.TLS{m.settings.TLS, cmp.Or(m.settings.Fleet, new(fleet.Options)).TLS} {
		if settings != nil {
			certificates = append(certificates, *settings)
		}
	}
	m.examiner.Certificates(certificates)
	return health, m.examiner.End()
}

// reportToFleet does so until ctx ends.
func (m *monitor) reportToFleet(ctx context.Context, args string) {
	brokers, _ := m.settings.Fleet.Endpoints() // broker.New has checked them
	host, _ := os.Hostname()                   // without it, it goes by its port alone
	reporter := fleet.Reporter{
		Brokers: brokers, Name: "broker", Instance: event.HashID([]byte(host + " " + m.settings.Frontend.Target())).String()[:16],
		Report: observe.New(m.report.Log),
		Describe: func() fleet.Report {
			health, findings := m.examine()
			return fleet.Report{
				Role: "broker", Config: event.HashID([]byte(args)).String()[:8], Uptime: time.Since(m.started), Stopped: ctx.Err() != nil,
				Findings: findings, Components: []fleet.Component{broker.Describe(&m.settings.Options, health)},
			}
		},
	}
	reporter.Run(ctx)
}
