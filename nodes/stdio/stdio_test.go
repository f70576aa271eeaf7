package stdio_test

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
	"github.com/skidway/skidway/nodes/stdio"
)

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	testkit.Must(t, err)
	t.Cleanup(func() {
		w.Close()
		r.Close()
	})
	return r, w
}

// writingTo returns the stdout output with w as standard output.
func writingTo(w func() io.Writer) component.OutputType {
	output := stdio.Output
	output.New = func(options any, env component.OutputEnv) (component.Sender, error) {
		env.Stdout = w()
		return stdio.Output.New(options, env)
	}
	return output
}

// The source is not Once: a read left blocked by a stop goes to the next input.
func TestInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		r, w := pipe(t)
		send := func(messages []string) error {
			_, err := io.WriteString(w, strings.Join(messages, "\n")+"\n")
			return err
		}
		return nodetest.Source{Input: `type = "stdin"`, Send: send, Extras: []any{r}, Garbage: func() { testkit.Must(t, send([]string{"\xff\x00"})) }}
	}, stdio.Input)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestSenderContract(t *testing.T) {
	t.Parallel()
	nodetest.SenderContract(t, func(_ *testing.T, stored func(string)) nodetest.Peer {
		var stalled, down sync.Mutex
		stdout := writerFunc(func(p []byte) (int, error) {
			stalled.Lock()
			defer stalled.Unlock()
			if !down.TryLock() {
				return 0, io.ErrShortWrite
			}
			defer down.Unlock()
			for line := range strings.Lines(string(p)) {
				stored(line)
			}
			return len(p), nil
		})
		return nodetest.Peer{
			Output: `type = "stdout"`, Stall: stalled.Lock, Resume: stalled.Unlock, Down: down.Lock, Up: down.Unlock,
			Extras: []any{writingTo(func() io.Writer { return stdout })},
		}
	})
}

func TestAFileAsPeopleSaveItPassesThroughAndEndsTheNode(t *testing.T) {
	n := nodetest.Start(t, `routes.main.path = "in => out"
		inputs.in = { type = "stdin", multiline = "java" }
		outputs.out = { type = "stdout", format = "template", template = "{message} {@source}" }`,
		stdio.Input, stdio.Output, strings.NewReader("\ufefffailed\r\n\tat a.B.c(B.java:1)\r\n\r\nlast"))
	testkit.Must(t, n.Wait())
	host, _ := os.Hostname()
	if got, want := n.Stdout.String(), strings.ReplaceAll(`failed\n`+"\tat a.B.c(B.java:1) @\nlast @\n", "@", "stdin://"+host+"/"); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAStopKeepsAnUnfinishedLine(t *testing.T) {
	r, w := pipe(t)
	n := sockettest.Receive(t, `type = "stdin"`, "{message}", stdio.Input, r)
	_, err := io.WriteString(w, "whole\nhalf")
	testkit.Must(t, err)
	sockettest.Expect(t, n, "whole")
	n.Restart()
	sockettest.Expect(t, n, "whole", "half")
}

func TestAClosedPipeIsReportedAndLosesNothing(t *testing.T) {
	r, w := pipe(t)
	r.Close()
	n := sockettest.Transmit(t, `type = "stdout"`, writingTo(func() io.Writer { return w }))
	n.Feed("in", `{"message":"kept"}`)
	testkit.Eventually(t, "the report", func() bool { return strings.Contains(n.Log.String(), "has closed it") })
	if waiting := n.Output("out").Journal.Events; waiting != 1 {
		t.Fatalf("%d events wait", waiting)
	}
}
