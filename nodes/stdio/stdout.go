package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
)

// Output is the stdout output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "stdout",
	Help:    "Writes each event as a line on standard output.",
	Formats: format.Text,
}, func(_ *struct{}, env component.OutputEnv) (component.Sender, error) {
	s := &stdout{writer: env.Stdout, idle: make(chan []byte, 1)}
	s.idle <- nil
	return s, nil
})

// stdout is its own only connection.
type stdout struct {
	writer io.Writer
	// idle holds the buffer while no write is running. A write cannot be
	// interrupted, so it may outlast its Send and needs bytes of its own.
	idle chan []byte
	// torn says that a failed write left half a line, which the next must end.
	torn bool
}

func (*stdout) Traits() component.Traits {
	return component.Traits{Payloads: true, OneLine: true, DetectsDeadPeers: true}
}

func (s *stdout) Connect(context.Context, *component.Destination) (component.Conn, error) {
	return s, nil
}

func (*stdout) Close() error { return nil }

func (s *stdout) Send(ctx context.Context, d component.Delivery) error {
	result := make(chan error, 1)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case buffer := <-s.idle:
		buffer = append(buffer[:0], d.Lines()...)
		go func() {
			result <- s.write(buffer)
			s.idle <- buffer
		}()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-result:
		if err == nil {
			d.Done(nil)
		}
		return err
	}
}

func (s *stdout) write(lines []byte) error {
	if s.torn {
		lines = slices.Insert(lines, 0, '\n')
	}
	n, err := s.writer.Write(lines)
	if n > 0 {
		s.torn = lines[n-1] != '\n'
	}
	if errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("the program reading standard output has closed it: %w", syscall.EPIPE)
	}
	return err
}
