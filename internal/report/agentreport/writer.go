package agentreport

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/model"
)

const (
	writeTimeout = 10 * time.Second
	// lastWordTimeout bounds what a report may add to a reboot, or to the agent's stop.
	lastWordTimeout = 500 * time.Millisecond
	// longestPatch keeps a patch that never comes from stopping the heartbeats.
	longestPatch = 30 * time.Second
	// maxClockError is how wrong a heartbeat may be before it is written again.
	maxClockError = 10 * time.Second
)

// Nodes is the API server, as kube.Annotator gives it.
type Nodes interface {
	Set(ctx context.Context, name, uid, value string) error
	Now() (now time.Time, known bool)
}

// Writer keeps a Report on the agent's Node. It is safe for concurrent use.
//
// The plan's patches of the Node name its resourceVersion, so a report that is
// written just before one makes it fail, and costs a retry. The Writer therefore
// starts no write while such a patch is under way, and adds the report to it instead.
type Writer struct {
	nodes Nodes
	ping  func(context.Context) error
	log   logrus.FieldLogger
	wake  chan struct{} // holds a token when Run should look at due again

	mu     sync.Mutex // guards the fields below
	report *Report    // nil while there is no Node that may be written
	node   model.Node
	// due is when the next write starts. It is zero while a write of the latest news is under way.
	due time.Time
	// patchingUntil is in the future while the plan's patch of the Node is about to start, or under way.
	patchingUntil time.Time
	writing       int           // how many writes are under way
	failed        bool          // the last write has
	ended         chan struct{} // closed and replaced when a write ends
}

// NewWriter returns a Writer that is silent while ping fails, so that an agent that hangs counts as dead.
func NewWriter(nodes Nodes, ping func(context.Context) error, log logrus.FieldLogger) *Writer {
	return &Writer{nodes: nodes, ping: ping, log: log, wake: make(chan struct{}, 1), ended: make(chan struct{})}
}

// Set replaces the report, and never blocks. The Node must be this host's.
// If patchFollows is set, the Writer waits for Carry, but no longer than longestPatch.
func (w *Writer) Set(node model.Node, report Report, patchFollows bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.report
	if node.UID != w.node.UID {
		last = nil
	}
	if delay := urgency(last, report); delay < heartbeatEvery {
		w.dueWithinLocked(delay)
	}
	w.node = node
	w.report = &report
	if patchFollows {
		w.patchingUntil = time.Now().Add(longestPatch)
	}
}

// Suspend stops all writes until the next Set.
func (w *Writer) Suspend() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.report = nil
}

// Carry adds the report to the plan's patch of the Node, and has apply send that. After
// a failure it leaves the patch as it is, since the report may be what the server refuses.
func (w *Writer) Carry(patch model.PatchNode, apply func(model.PatchNode) model.Result) model.Result {
	defer w.patchEnded()
	next, ok := w.begin(func() bool { return !w.failed })
	if !ok {
		return apply(patch)
	}
	next.carried = true
	annotations := map[string]string{Annotation: next.report.Encode()}
	maps.Copy(annotations, patch.Annotations)
	patch.Annotations = annotations
	result := apply(patch)
	switch {
	case result.Conflict:
		w.end(next, false, patchDelay) // unless the plan's retry carries it first
	case result.Err != "":
		w.end(next, true, retryDelay)
	default:
		w.end(next, false, heartbeatEvery)
	}
	return result
}

func (w *Writer) patchEnded() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.patchingUntil = time.Time{}
	w.signal()
}

// Flush waits briefly until urgent news has been written. It does not wait for a server that has just failed.
func (w *Writer) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastWordTimeout)
	defer cancel()
	for ctx.Err() == nil {
		w.mu.Lock()
		pending := w.report != nil && !w.failed && (w.writing > 0 || time.Until(w.due) <= patchDelay)
		ended := w.ended
		w.mu.Unlock()
		if !pending {
			return
		}
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// Run writes the report whenever that is due. When ctx ends, it reports that the agent has stopped.
func (w *Writer) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			w.sayStopped(context.WithoutCancel(ctx))
			return
		case <-w.wake:
		case <-w.whenDue():
			w.write(ctx)
		}
	}
}

// whenDue returns nil while nothing may be written.
func (w *Writer) whenDue() <-chan time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.mayWriteLocked() {
		return nil
	}
	return time.After(w.untilWriteLocked())
}

func (w *Writer) mayWriteLocked() bool { return w.report != nil && !w.due.IsZero() }

func (w *Writer) untilWriteLocked() time.Duration {
	return max(time.Until(w.due), time.Until(w.patchingUntil))
}

func (w *Writer) write(ctx context.Context) {
	if w.ping(ctx) != nil { // it waits for the loop, and so fails only when the agent stops
		return
	}
	next, ok := w.begin(func() bool { return w.mayWriteLocked() && w.untilWriteLocked() <= 0 })
	if !ok {
		return
	}
	limited, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := w.nodes.Set(limited, next.node.Name, next.node.UID, next.report.Encode())
	if err == nil {
		w.end(next, false, heartbeatEvery)
		return
	}
	if ctx.Err() == nil && !next.isRetry {
		w.log.WithError(err).Warn("the agent's report cannot be written to its Node")
	}
	w.end(next, true, retryDelay)
}

func (w *Writer) sayStopped(ctx context.Context) {
	last, ok := w.begin(func() bool { return true })
	if !ok {
		return
	}
	last.report.Stopped = true
	ctx, cancel := context.WithTimeout(ctx, lastWordTimeout)
	defer cancel()
	_ = w.nodes.Set(ctx, last.node.Name, last.node.UID, last.report.Encode()) // the missing heartbeats will say it too
}

// write is one attempt to store the report.
type write struct {
	node    model.Node
	report  Report
	started time.Time
	carried bool // by the plan's patch
	isRetry bool
}

// begin stamps the report for a write, if there is one and allowedLocked agrees.
func (w *Writer) begin(allowedLocked func() bool) (next write, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.report == nil || !allowedLocked() {
		return write{}, false
	}
	now, _ := w.nodes.Now()
	next = write{node: w.node, report: *w.report, started: time.Now(), isRetry: w.failed}
	next.report.Heartbeat = now.UTC().Truncate(time.Second)
	w.due = time.Time{}
	w.writing++
	return next, true
}

// end notes how a write has gone, and when the next is due at the latest.
func (w *Writer) end(last write, failed bool, nextWithin time.Duration) {
	now, clockKnown := w.nodes.Now()
	clockError := now.Sub(last.report.Heartbeat) - time.Since(last.started)
	// The plan's patches do not tell the server's time, so a first report that one has carried is written again too.
	unchecked := last.carried && !clockKnown
	if !failed && (unchecked || clockError.Abs() > maxClockError) {
		nextWithin = min(nextWithin, newsDelay)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writing--
	w.failed = failed
	w.dueWithinLocked(nextWithin)
	close(w.ended)
	w.ended = make(chan struct{})
}

func (w *Writer) dueWithinLocked(delay time.Duration) {
	if at := time.Now().Add(delay); w.due.IsZero() || at.Before(w.due) {
		w.due = at
	}
	w.signal()
}

func (w *Writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
