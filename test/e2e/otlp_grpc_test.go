package e2e

import (
	"debug/buildinfo"
	"fmt"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/skidway/skidway/component/testkit"
)

func TestTheProgramDoesNotLinkGRPC(t *testing.T) {
	info, err := buildinfo.ReadFile(skidway)
	testkit.Must(t, err)
	for _, module := range info.Deps {
		if module.Path == "google.golang.org/grpc" {
			t.Error("it links grpc-go, which adds megabytes and work at start-up")
		}
	}
}

func TestOTLPTakesACrowdOfGRPCCallsInBoundedMemory(t *testing.T) {
	const connections, callsEach = 40, 8
	call := new(collector.ExportLogsServiceRequest)
	testkit.Must(t, proto.Unmarshal(nestFields([]byte(strings.Repeat(string(nestFields(make([]byte, 100<<10), 2, 5, 7)), 10)), 1, 2), call))
	n := startWebNode(t, "otlp", "application/x-protobuf", webStdout, 200)
	var all sync.WaitGroup
	taken := make(chan struct{}, connections*callsEach)
	for range connections {
		conn, err := grpc.NewClient("passthrough:///"+n.address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		testkit.Must(t, err)
		defer conn.Close()
		for range callsEach {
			all.Go(func() {
				switch _, err := collector.NewLogsServiceClient(conn).Export(t.Context(), call); {
				case err == nil:
					taken <- struct{}{}
				case status.Code(err) != codes.Unavailable:
					t.Error(err)
				}
			})
		}
	}
	all.Wait()
	if len(taken) == 0 {
		t.Error("no call was taken")
	}
	t.Logf("%d of %d calls were taken at the first try", len(taken), cap(taken))
}

func TestAGRPCLinkLosesNothingWhenEitherEndIsKilled(t *testing.T) {
	t.Parallel()
	address := testkit.FreeAddress(t)
	sender := newSite(t, fmt.Sprintf(`inputs.in = { type = "file", paths = "logs/app.log" }
		outputs.out = { type = "otlp", protocol = "grpc", address = %q, id_field = "id", retry_interval = "50ms" }
		routes.main.path = "in => out"`, address))
	receiver := newSite(t, fmt.Sprintf(`inputs.in = { type = "otlp", address = %q, id_field = "attributes.id" }
		outputs.out = { type = "file", path = "archive/app.jsonl", id_field = "id" }
		routes.main.path = "in => out"`, address))
	w, archive := sender.startWriter(50), receiver.newArchive()
	ends := []*member{newMember(func() *testkit.Process { return sender.start() }), newMember(func() *testkit.Process { return receiver.start() })}
	for i := range 6 {
		archive.awaitProgress(w)
		ends[i%2].Kill()
		ends[i%2].Process = ends[i%2].start()
	}
	archive.await(w.stop(t))
}
