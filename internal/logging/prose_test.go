package logging

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/option"
)

func TestRecordIsOneReadableLine(t *testing.T) {
	var out strings.Builder
	log := Options{Level: slog.LevelWarn}.New(&out).With("output", "siem")
	log.Info("below the level")
	log.Warn("it is failing", "remedy", "start it", "cause", "refused\n\x1b[2J", "tries", 3, "peer", "a b", "token", option.Secret("hunter22"))
	const want = ` WARN  output siem: it is failing: refused  [2J (tries=3 peer="a b" token=[hidden]) -> start it` + "\n"
	if got := out.String()[len(time.DateTime):]; got != want {
		t.Errorf("got  %qwant %q", got, want)
	}
}
