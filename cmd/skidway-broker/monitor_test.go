package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

// runHere runs a broker in this process, until stop.
func runHere(t *testing.T, args string) (stop func()) {
	log := testkit.Log(t, "broker")
	stop = sync.OnceFunc(async.Background(func(ctx context.Context) {
		if code := run(ctx, strings.Fields(args), log, log); code != 0 {
			t.Errorf("%s: exit %d", args, code)
		}
	}))
	t.Cleanup(stop)
	testkit.Eventually(t, "the broker to listen", func() bool { return strings.Contains(log.String(), "listening") })
	return stop
}

func TestABrokerIsTheSameMemberOfItsFleetAfterARestart(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "fleet") // one named after the test is too long for a socket
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	reports, operators := "unix://"+dir+"/nodes", "unix://"+dir+"/operators"
	runHere(t, "--topology fleet --frontend "+reports+" --backend "+operators)
	address, err := transport.ParseAddress(operators)
	testkit.Must(t, err)
	brokers, err := transport.Endpoints("address", []transport.Address{address}, nil, transport.Dialing, fleet.Schemes...)
	testkit.Must(t, err)
	client := fleet.Client{Brokers: brokers}
	await := func(silent bool) fleet.Member {
		var all []fleet.Member
		testkit.Eventually(t, "one member", func() bool {
			all, err = client.Members(t.Context())
			testkit.Must(t, err)
			return len(all) == 1 && all[0].Silent == silent
		})
		return all[0]
	}

	args := "--frontend " + testkit.FreeAddress(t) + " --backend " + testkit.FreeAddress(t) + " --fleet " + reports
	stop := runHere(t, args)
	first := await(false)
	if first.Role != "broker" || first.Stopped || len(first.Components) != 1 || len(first.Components[0].Ports) != 2 {
		t.Errorf("it reports %+v", first)
	}
	stop()
	if last := await(true); !last.Stopped {
		t.Errorf("its last report is %+v", last)
	}
	runHere(t, args+" --ack-timeout 2m")
	if second := await(false); second.Instance != first.Instance || second.Config == first.Config {
		t.Errorf("with another flag it reports %+v, and before %+v", second, first)
	}
}

func TestABrokerServesMetricsAndReadiness(t *testing.T) {
	t.Parallel()
	address, certs := testkit.FreeAddress(t), testkit.NewCerts(t)
	runHere(t, "--frontend tls://"+testkit.FreeAddress(t)+" --backend "+testkit.FreeAddress(t)+" --tls-cert "+certs.Cert+" --tls-key "+certs.Key+" --metrics "+address)
	for path, want := range map[string]string{"/readyz": "", "/healthz": "", "/metrics": "\nskidway_well "} {
		response, err := http.Get("http://" + address + path)
		testkit.Must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
			t.Errorf("%s: %s and %v, with %s", path, response.Status, err, body)
		}
	}
}
