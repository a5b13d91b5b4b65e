package publish

import (
	"sync"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// latestStatus hands the last status to other goroutines.
type latestStatus struct {
	mu       sync.Mutex // guards the fields below
	status   ds.DrainStatus
	replaced chan struct{} // closed when there is a newer status
}

func newLatestStatus(status ds.DrainStatus) *latestStatus {
	return &latestStatus{status: status, replaced: make(chan struct{})}
}

func (l *latestStatus) get() (ds.DrainStatus, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status, l.replaced
}

func (l *latestStatus) set(status ds.DrainStatus) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.replaced)
	l.status = status
	l.replaced = make(chan struct{})
}
