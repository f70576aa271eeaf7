// Package fleet lets an operator see and reach every process of a topology through one
// broker. Events never pass through it.
//
// A process keeps a connection to the broker's frontend, and sends a Report on it every
// ReportInterval (reporter.go). The broker keeps the latest one of each member without
// looking into it (server.go), and gives them to operators at its backend (client.go).
//
// To call a node, an operator asks the broker, which asks the node to dial it once more
// and then joins the two connections. The node alone decides what such a call may do.
package fleet

import (
	"strings"
	"time"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
)

const (
	// ReportInterval leaves an operator who looks every second less than 3 s behind.
	ReportInterval = 1500 * time.Millisecond
	// silentAfter is the age of its last report at which a connected member counts as silent.
	silentAfter = 4 * ReportInterval
)

// A Report is a process's figures and faults. It quotes no event.
type Report struct {
	// Role is the node's name in its topology file, or "broker".
	Role string `json:"role"`
	Host string `json:"host"`
	// Addresses are the host's IP addresses, if the process listens.
	Addresses []string `json:"addresses,omitempty"`
	Version   string   `json:"version"`
	// DataDir is the id of its data directory, which several nodes may share.
	DataDir string `json:"data_dir,omitempty"`
	// Config is the same for processes that run the same topology.
	Config string        `json:"config"`
	Uptime time.Duration `json:"uptime"`
	// Stopped marks the last report of a process that ended in order.
	Stopped  bool `json:"stopped"`
	Draining bool `json:"draining"`
	// Allow is its `fleet.allow`.
	Allow      []string            `json:"allow,omitempty"`
	Findings   []diagnosis.Finding `json:"findings"`
	Components []Component         `json:"components"`
}

// A Component is an input, route, output or broker, or the dead letters of an output or
// filter, or an orphan journal.
type Component struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Type  string `json:"type,omitempty"`
	Ports []Port `json:"ports,omitempty"`
	// Removed says that it has left the file, and is kept for its balance.
	Removed bool `json:"removed,omitempty"`
	// Fanout says that each receiver gets its own copy of what is sent.
	Fanout bool `json:"fanout,omitempty"`
	// Events counts what it has passed on in this run, and Rate is that by the second.
	Events int64   `json:"events"`
	Rate   float64 `json:"rate"`
	// Idle is how long an output has delivered nothing, at least.
	Idle time.Duration `json:"idle,omitempty"`
	// Resent is the most events that it can have sent more than once.
	Resent int64 `json:"resent,omitempty"`
	// Receivers is how many peers a broker has at its backend.
	Receivers int64           `json:"receivers,omitempty"`
	Balance   observe.Balance `json:"balance"`
}

// A Port is an address that a component listens on or dials.
type Port struct {
	Protocol string `json:"protocol"`
	Host     string `json:"host,omitempty"`
	// Port is a number, or the path of a Unix socket.
	Port    string `json:"port"`
	Listens bool   `json:"listens,omitempty"`
	// Sends says that events leave through it.
	Sends bool `json:"sends,omitempty"`
}

// PortAt leaves out an address's password and URL path.
func PortAt(protocol string, a transport.Address, listens, sends bool) Port {
	p := Port{protocol, strings.ToLower(a.Host), a.Path, listens, sends}
	if a.Scheme != "unix" {
		target := a.Target()
		p.Port = target[strings.LastIndexByte(target, ':')+1:]
	}
	return p
}

// A Member is a process that reports to the broker, or has done.
type Member struct {
	// Name is the one in its certificate.
	Name string `json:"certificate"`
	// Instance tells apart the processes with one name. It is kept in the data directory,
	// so a node that has lost its data comes back as another member.
	Instance string `json:"instance"`
	// Age is how old its report is, by the broker's clock.
	Age    time.Duration `json:"age"`
	Silent bool          `json:"silent"`
	// Dismissed members are kept for an audit, whose links would not balance without them.
	Dismissed bool `json:"dismissed,omitempty"`
	// Outdated says that the broker crashed, and may have lost a later report.
	Outdated bool `json:"outdated,omitempty"`
	// Unreadable says that its report could not be decoded, so its figures are missing.
	Unreadable bool `json:"unreadable,omitempty"`
	Report
}
