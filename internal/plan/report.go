package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The Node carries news: the agent's report, the status annotation, the roster and the version's label. News travels with each change
// that the operation makes to the Node. Every watcher of Nodes pays for a write, so news alone is gathered first.
const (
	newsDelay = 5 * time.Second
	// urgentDelay lets a cordon or an uncordon that the same event brings on carry the news, and not race it.
	urgentDelay = time.Second
	// A server that is slow to take a write is spared ordinary news for that many times as long, up to longestNewsDelay.
	newsDelayTimesLatency = 20
	longestNewsDelay      = 30 * time.Second
	// withHeartbeat is the delay of what is no news, such as progress.
	withHeartbeat time.Duration = math.MaxInt64
	// hopelessAfter is the number of failed writes in a row after which no reboot waits for the next.
	hopelessAfter = 3
	// maxClockError is how wrong a heartbeat may be before it is written again.
	maxClockError = 10 * time.Second
)

// reportMemory is what this process has told its Node.
type reportMemory struct {
	// sent is the last report that a patch has set out with, and written the last that has arrived.
	sent, written reportWrite
}

type reportWrite struct {
	report  model.Report
	nodeUID string
	patch   model.StepKey
	at      time.Duration // by uptime
	took    time.Duration
}

type newsWaiting struct {
	rule.Condition
	lastSent time.Duration
}

// noteArrival runs in every decision, since the next one does not know all of this one's attempts.
func (r *reportMemory) noteArrival(attempts model.Attempts) {
	if attempt := attempts[r.sent.patch]; attempt.Succeeded() && attempt.Started >= r.sent.at {
		r.written = r.sent
		r.written.took = attempt.Took()
	}
}

// patchNode makes the changes, and tells the news with them or when that is due.
// It returns whether the Node is still to be told of the phase.
func (w nodeWriter) patchNode(changes, news model.PatchNode, goesDown bool) (phaseIsDue bool) {
	delay := w.newsDelay(news)
	version := w.Cluster.Self.ResourceVersion
	// After a failure the changes go alone, since the news may be what the server refuses.
	failing := w.LastAttempt(changes).Failed() || w.LastAttempt(news).Failed()
	if !changes.IsEmpty() {
		if !failing {
			maps.Copy(changes.Annotations, news.Annotations)
			maps.Copy(changes.Labels, news.Labels)
			changes.Report = news.Report
		}
		w.sendPatch(changes, version)
	}
	phaseIsDue = w.memory.written.report.Phase != news.Report.Phase
	if goesDown && phaseIsDue { // there is no time for the watch, or for a conflict
		delay, version = 0, ""
	}
	// Both patches name the Node's version, so the second would fail.
	yields := w.Queue.Starts(changes) || w.Queue.Unseen(changes, version)
	if w.newsIsDue(delay) && !yields {
		w.sendPatch(news, version)
	}
	return phaseIsDue && w.LastAttempt(news).Failures < hopelessAfter
}

func (w nodeWriter) sendPatch(patch model.PatchNode, version string) {
	w.Queue.Ensure(patch, version)
	switch sent := &w.memory.sent; {
	case !w.Queue.Starts(patch):
	case patch.Report != nil:
		*sent = reportWrite{report: *patch.Report, nodeUID: w.Cluster.Self.UID, patch: patch.Key(), at: w.Clock.Now().Up}
	case sent.patch == patch.Key(): // its success will say nothing about the report
		sent.patch = model.StepKey{}
	}
}

func (w nodeWriter) newsIsDue(delay time.Duration) bool {
	clock, memory := w.Clock, w.memory
	if delay != withHeartbeat && clock.Lasted(newsWaiting{lastSent: memory.sent.at}, delay) {
		return true
	}
	every := w.Config.Heartbeat
	return every > 0 && memory.written.nodeUID != "" && clock.Passed(memory.written.at+every)
}

// newsDelay is how long the news may wait.
func (w nodeWriter) newsDelay(news model.PatchNode) time.Duration {
	written := w.memory.written
	last, next := written.report, *news.Report
	_, newRoster := news.Annotations[model.RosterAnnotation]
	_, newStatus := news.Annotations[model.StatusAnnotation]
	urgent := written.nodeUID != w.Cluster.Self.UID || !sameResults(last, next) || len(news.Labels) > 0 || w.LastAttempt(news).Failed()
	clockError := next.Heartbeat.Sub(last.Heartbeat) - (w.Clock.Now().Up - written.at)
	spared := min(newsDelayTimesLatency*written.took, longestNewsDelay)
	switch {
	case newRoster, next.Phase == ds.Complete && last.Phase != ds.Complete, urgent && next.Operation == "":
		return 0
	case urgent:
		return urgentDelay
	case newStatus && w.Cluster.Self.Annotations[model.StatusAnnotation] == "": // not for a wait that ends at once
		return max(urgentDelay, spared)
	case newStatus, !sameActivity(last, next), clockError.Abs() > maxClockError:
		return max(newsDelay, spared)
	}
	return withHeartbeat
}

// sameResults compares what a command from afar waits for, or decides on.
func sameResults(a, b model.Report) bool {
	sameEnd := func(a, b model.Summary) bool { return a.EndedAt.Equal(b.EndedAt) }
	sameRetry := func(a, b ds.Retry) bool {
		return a.Source == b.Source && a.Try == b.Try && a.Stalled == b.Stalled && a.Refusal == b.Refusal
	}
	none := &ds.Failure{}
	return slices.Equal(a.Outcomes, b.Outcomes) && slices.Equal(a.Halts, b.Halts) &&
		slices.EqualFunc(a.Retries, b.Retries, sameRetry) && slices.EqualFunc(a.History, b.History, sameEnd) &&
		cmp.Or(a.Failure, none).Reason == cmp.Or(b.Failure, none).Reason &&
		a.ConfigDigest == b.ConfigDigest && slices.Equal(a.Config, b.Config)
}

// sameActivity takes one piece of the agent's own work for another, such as the eviction of the next pod.
func sameActivity(a, b model.Report) bool {
	sameRequest := func(a, b ds.Request) bool {
		return a.ID == b.ID && a.Source == b.Source && a.RequestedAt.Equal(b.RequestedAt)
	}
	sameFinding := func(a, b ds.Blocker) bool {
		sameObject := a.Namespace == b.Namespace && a.Name == b.Name
		return a.Kind == b.Kind && a.Reason == b.Reason && a.Needs == b.Needs && (sameObject || a.Needs == ds.NeedsWork)
	}
	return a.Phase == b.Phase && a.Operation == b.Operation && a.Cordoned == b.Cordoned && a.HasTurn == b.HasTurn &&
		a.Update == b.Update && a.UpdateTo == b.UpdateTo && slices.EqualFunc(a.Requests, b.Requests, sameRequest) &&
		slices.EqualFunc(a.Blockers, b.Blockers, sameFinding) && slices.EqualFunc(a.Warnings, b.Warnings, sameFinding)
}
