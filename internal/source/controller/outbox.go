package controller

import (
	"slices"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/plan"
)

// maxWaiting bounds the queue. Each report is whole, so dropping the oldest loses only history.
const maxWaiting = 32

// Outbox holds the reports that the controller has yet to get. The agent's loop fills it, and Watch empties it.
type Outbox struct {
	folder  folder
	changed chan struct{} // holds a token when Watch should look
	saved   boot          // as on the disk; only Watch uses it

	mu      sync.Mutex // guards the rest
	boot    boot
	latest  entry
	waiting []entry // the oldest first
}

// entry is a report, and when it became true.
type entry struct {
	report
	at time.Time
}

// NewOutbox reads what an earlier agent has noted about the boot.
func NewOutbox(stateDir string) *Outbox {
	f := folderIn(stateDir)
	noted, _ := load[boot](f.path(bootFile)) // without it the boots are counted from 0 again
	return &Outbox{folder: f, changed: make(chan struct{}, 1), saved: noted, boot: noted}
}

// Observe queues a report if the decision changes what the controller should know. It does no I/O.
func (o *Outbox) Observe(snapshot plan.Snapshot, decision plan.Decision) {
	o.mu.Lock()
	defer o.mu.Unlock()
	noted := o.boot.after(snapshot, decision)
	next := entry{report: describe(snapshot.Device, decision, noted), at: time.Now()}
	if noted == o.boot && next.report == o.latest.report {
		return
	}
	o.boot = noted
	o.latest = next
	if n := len(o.waiting); n > 0 && o.waiting[n-1].milestone == next.milestone {
		o.waiting = o.waiting[:n-1] // only progress has been made
	}
	if len(o.waiting) == maxWaiting {
		o.waiting = slices.Delete(o.waiting, 0, 1)
	}
	o.waiting = append(o.waiting, next)
	o.signal()
}

func (o *Outbox) signal() {
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// restart keeps only the latest report, since the others were not meant for a controller that is configured later.
func (o *Outbox) restart() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting = slices.Delete(o.waiting, 0, max(0, len(o.waiting)-1))
	o.signal()
}

// oldest returns the latest report if none waits, and the zero entry before the first.
func (o *Outbox) oldest() (oldest entry, waiting int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) == 0 {
		return o.latest, 0
	}
	return o.waiting[0], len(o.waiting)
}

// remove takes the oldest report out, unless another has taken its place while it was being sent.
func (o *Outbox) remove(sent report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) > 0 && o.waiting[0].report == sent {
		o.waiting = slices.Delete(o.waiting, 0, 1)
	}
}

// saveBoot tries again at the next change if it fails. The status already tells of a stateDir that cannot be written.
func (o *Outbox) saveBoot() {
	o.mu.Lock()
	noted := o.boot
	o.mu.Unlock()
	if noted != o.saved && save(o.folder.path(bootFile), noted) == nil {
		o.saved = noted
	}
}
