package fleet

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

const (
	// abandonAfter is how long a silent member's connection is kept.
	abandonAfter = time.Minute
	// saveInterval is how often the state file is written while no member comes or goes.
	saveInterval = 15 * time.Second
)

// A Server is a fleet broker.
type Server struct {
	Frontend, Backend *transport.Listener
	MaxConnections    int
	// StateFile, if not empty, keeps the members over a restart.
	StateFile string
	Report    *observe.Reporter

	members members
	calls   sync.Map // of *call, by token
}

// A call waits for its node to dial.
type call struct {
	name     string
	accepted chan *transport.Conn
	ended    chan struct{}
}

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context) {
	s.members.all = map[memberKey]*member{}
	if err := s.members.load(s.StateFile); err != nil {
		s.Report.Warn("cannot read all the members that the fleet had", "file", s.StateFile, "cause", err.Error())
	}
	var running sync.WaitGroup
	running.Go(func() { s.serve(ctx, s.Frontend, s.serveMember) })
	running.Go(func() { s.serve(ctx, s.Backend, s.serveOperator) })
	saved, savedChanges := time.Time{}, 0
	for more := true; more; {
		more = async.Sleep(ctx, ReportInterval)
		entries, changes := s.members.entries()
		s.Report.Counter("members").Store(int64(len(entries)))
		if s.StateFile == "" || more && changes == savedChanges && time.Since(saved) < saveInterval {
			continue
		}
		saved, savedChanges = time.Now(), changes
		err := saveState(s.StateFile, entries, !more)
		s.Report.SetFault("state file", err, "a restart of this broker would forget the members that are silent")
	}
	running.Wait()
}

// serve reads each connection's request. A refusal that handle returns is sent as the answer.
func (s *Server) serve(ctx context.Context, l *transport.Listener, handle func(context.Context, *transport.Conn, request) error) {
	l.Serve(ctx, s.MaxConnections, s.Report, func(conn *transport.Conn) {
		defer context.AfterFunc(ctx, conn.Abort)()
		_ = conn.SetDeadline(time.Now().Add(answerTimeout)) // the read reports a closed socket
		var r request
		err := receive(conn, maxRequest, &r)
		if err == nil {
			r.Caller = cmp.Or(conn.PeerName(), r.Caller, "unnamed")
			if r.Version != protocolVersion {
				err = refusal(fmt.Sprintf("this broker speaks version %d of the fleet protocol, not %d", protocolVersion, r.Version))
			} else {
				err = handle(ctx, conn, r)
			}
		}
		if cause, refused := errors.AsType[refusal](err); refused {
			_ = conn.SetDeadline(time.Now().Add(answerTimeout))
			_ = send(conn, answer{Error: string(cause)})
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
			s.Report.Warn("closed a connection to the fleet broker", "peer", cmp.Or(r.Caller, conn.RemoteAddr().String()), "cause", err.Error())
		}
	})
}

func (s *Server) serveMember(ctx context.Context, conn *transport.Conn, r request) error {
	switch r.Verb {
	case verbReport:
		return s.takeReports(conn, memberKey{r.Caller, r.Instance})
	case verbAccept:
		waiting, ok := s.calls.Load(r.Token)
		if !ok || waiting.(*call).name != r.Caller {
			return refusal("the operator has gone")
		}
		select {
		case waiting.(*call).accepted <- conn:
			<-waiting.(*call).ended
		case <-waiting.(*call).ended:
		case <-ctx.Done():
		}
		return nil
	}
	return refusal("this is the frontend, where nodes report; operators dial the backend")
}

func (s *Server) takeReports(conn *transport.Conn, key memberKey) error {
	if err := s.members.join(key, conn); err != nil {
		return refusal(err.Error())
	}
	defer s.members.leave(key, conn)
	peers := s.Report.Counter("peers")
	peers.Add(1)
	defer peers.Add(-1)
	err := send(conn, answer{})
	for err == nil {
		_ = conn.SetReadDeadline(time.Now().Add(abandonAfter))
		var report []byte
		report, err = readMessage(conn, maxMessage)
		if err == nil {
			err = s.members.update(key, conn, report)
		}
	}
	return err
}

func (s *Server) serveOperator(ctx context.Context, conn *transport.Conn, r request) error {
	key := memberKey{r.Name, r.Instance}
	switch r.Verb {
	case verbMembers:
		entries, _ := s.members.entries()
		out := bufio.NewWriterSize(conn, 16<<10)
		err := send(out, answer{Entries: len(entries)})
		for i := 0; i < len(entries) && err == nil; i++ {
			_ = conn.SetWriteDeadline(time.Now().Add(answerTimeout))
			err = send(out, entries[i])
		}
		return cmp.Or(err, out.Flush())
	case verbDismiss:
		if err := s.members.dismiss(key); err != nil {
			return refusal(err.Error())
		}
		s.Report.Log.Info("dismissed a member", "member", r.Name, "instance", r.Instance, "operator", r.Caller)
		return send(conn, answer{})
	case verbCall:
		return s.connect(ctx, conn, r.Caller, key)
	}
	return refusal("this is the backend, for operators; nodes report to the frontend")
}

// connect joins an operator's connection to a new one from the member.
func (s *Server) connect(ctx context.Context, operator *transport.Conn, operatorName string, key memberKey) error {
	const silent = refusal("it does not answer the fleet broker")
	reporting, token := s.members.connection(key), rand.Text()
	if reporting == nil {
		return silent
	}
	c := &call{key.name, make(chan *transport.Conn), make(chan struct{})}
	s.calls.Store(token, c)
	defer s.calls.Delete(token)
	defer close(c.ended)
	_ = reporting.SetWriteDeadline(time.Now().Add(answerTimeout))
	if send(reporting, invitation{token, operatorName}) != nil {
		reporting.Abort()
		return silent
	}
	select {
	case node := <-c.accepted:
		return splice(operator, node)
	case <-time.After(answerTimeout):
		return silent
	case <-ctx.Done():
		return os.ErrDeadlineExceeded
	}
}

// splice grants both requests, and copies each side's bytes to the other until one ends.
func splice(a, b *transport.Conn) error {
	if err := errors.Join(a.SetDeadline(time.Time{}), b.SetDeadline(time.Time{}), send(a, answer{}), send(b, answer{})); err != nil {
		return err
	}
	var copying sync.WaitGroup
	for _, pair := range [][2]*transport.Conn{{a, b}, {b, a}} {
		copying.Go(func() {
			_, _ = io.Copy(pair[0], pair[1]) // either side learns of a failure from the close
			pair[0].Close()
		})
	}
	copying.Wait()
	return nil
}
