package operate_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operate"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/stdio"
	"github.com/skidway/skidway/nodes/tcp"
)

func TestFirstStartOnADiskWithNoRoomForADirectory(t *testing.T) {
	volume := t.TempDir()
	if err := syscall.Mount("tmpfs", volume, "tmpfs", 0, "size=8m,nr_inodes=64"); err != nil {
		t.Skipf("mounting a small filesystem takes root: %v", err)
	}
	t.Cleanup(func() { testkit.Must(t, syscall.Unmount(volume, 0)) })
	filler := filepath.Join(volume, "filler")
	for i := 0; os.MkdirAll(filepath.Join(filler, fmt.Sprint(i)), 0o700) == nil; i++ {
	}
	address, stdout := testkit.FreeAddress(t), new(testkit.Buffer)
	c := nodes.Config{
		Path: testkit.WriteFile(t, filepath.Join(t.TempDir(), "node.toml"), fmt.Sprintf(`inputs.in = { type = "tcp", address = %q }
			outputs.out.type = "stdout"
			routes.main.path = "in => out"`, address)),
		DataDir: filepath.Join(volume, "data"), Stdout: stdout, Log: slog.New(slog.NewTextHandler(testkit.Log(t, "node"), nil)),
		Catalog: config.Catalog{Inputs: []component.InputType{tcp.Input}, Outputs: []component.OutputType{stdio.Output}},
	}
	p, err := operate.Start(c)
	testkit.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx, nil) }()
	defer func() { stop(); testkit.Must(t, <-ended) }()

	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	defer conn.Close()
	fmt.Fprintln(conn, "held back")
	testkit.Eventually(t, "the write to fail", func() bool { return p.Node().Status().Outputs[0].Journal.Full })
	testkit.Must(t, os.RemoveAll(filler))
	testkit.Eventually(t, "the event", func() bool { return strings.Contains(stdout.String(), "held back") })
	testkit.Eventually(t, "the control socket", func() bool {
		client, err := admin.Connect(c, false)
		return err == nil && client.Close() == nil
	})
}
