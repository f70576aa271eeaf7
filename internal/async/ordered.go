package async

// Ordered overlaps the work on several jobs, but finishes them in the order in
// which they were given. One goroutine at a time calls its methods. The zero
// value is ready.
type Ordered struct {
	running []chan struct{} // closed as each job finishes, oldest first
}

// Do runs work beside at most workers-1 earlier jobs, and then runs finish once
// all earlier jobs have finished. With one worker it runs both before it returns.
func (o *Ordered) Do(workers int, work, finish func()) {
	for len(o.running) >= workers {
		<-o.running[0]
		o.running = o.running[1:]
	}
	if workers == 1 {
		work()
		finish()
		return
	}
	var previous chan struct{}
	if len(o.running) > 0 {
		previous = o.running[len(o.running)-1]
	}
	finished := make(chan struct{})
	o.running = append(o.running, finished)
	go func() {
		defer close(finished)
		work()
		if previous != nil {
			<-previous
		}
		finish()
	}()
}

// Wait returns when every job has finished.
func (o *Ordered) Wait() { o.Do(1, func() {}, func() {}) }
