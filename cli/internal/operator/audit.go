package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/transport"
)

// Audit takes two rounds of reports that were both made after it began.
func Audit(ctx context.Context, look func() (*overview.Fleet, error)) (*overview.Audit, error) {
	var rounds [2]*overview.Fleet
	for i := range rounds {
		for since := time.Now(); rounds[i] == nil; {
			asked := time.Now()
			all, err := look()
			if err != nil {
				return nil, err
			}
			if len(all.Processes) == 0 {
				return nil, errors.New("no process reports to this fleet broker")
			}
			if !slices.ContainsFunc(all.Processes, func(p *overview.Process) bool { return !p.Silent && p.Age > asked.Sub(since) }) {
				rounds[i] = all
			} else if !transport.Sleep(ctx, fleet.ReportInterval/4) {
				return nil, ctx.Err()
			}
		}
	}
	return overview.NewAudit(rounds[0], rounds[1]), nil
}
