package agent

import "sync"

// inbox carries changes to the agent's state from any goroutine to the loop.
type inbox struct {
	// ready holds a token while the loop has a reason to decide.
	ready chan struct{}

	mu      sync.Mutex // guards changes
	changes []func()
}

func newInbox() *inbox { return &inbox{ready: make(chan struct{}, 1)} }

// post has the loop make the change, and then decide. It never blocks.
func (in *inbox) post(change func()) {
	in.mu.Lock()
	in.changes = append(in.changes, change)
	in.mu.Unlock()
	in.wake()
}

// wake has the loop decide.
func (in *inbox) wake() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// apply makes the changes that have been posted, in order.
func (in *inbox) apply() {
	in.mu.Lock()
	changes := in.changes
	in.changes = nil
	in.mu.Unlock()
	for _, change := range changes {
		change()
	}
}
