package nodes

// A sequence overlaps the work on several batches, but finishes them in the
// order in which they were given. One goroutine at a time calls its methods.
type sequence struct {
	running []chan struct{} // closed as each job finishes, oldest first
}

// do runs work beside at most workers-1 earlier jobs, then finish after all of
// theirs. With one worker it runs both before it returns.
func (s *sequence) do(workers int, work, finish func()) {
	for len(s.running) >= workers {
		<-s.running[0]
		s.running = s.running[1:]
	}
	if workers == 1 {
		work()
		finish()
		return
	}
	var previous chan struct{}
	if len(s.running) > 0 {
		previous = s.running[len(s.running)-1]
	}
	finished := make(chan struct{})
	s.running = append(s.running, finished)
	go func() {
		defer close(finished)
		if work(); previous != nil {
			<-previous
		}
		finish()
	}()
}

// wait returns when every job has finished.
func (s *sequence) wait() { s.do(1, func() {}, func() {}) }

// A signal wakes one waiting goroutine. Raised while none waits, it is kept.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
