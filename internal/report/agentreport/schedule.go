package agentreport

import (
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	heartbeatEvery = time.Minute
	// newsDelay is longer than the plan takes to patch the Node's status annotation
	// with the same news. So that patch usually carries the report, at no extra call.
	newsDelay = 6 * time.Second
	// patchDelay keeps urgent news out of the way of a cordon or an uncordon that the
	// same event may bring on, such as a new configuration or the agent's start.
	patchDelay = time.Second
	retryDelay = 10 * time.Second
)

// urgency returns how soon next must be written, given that last is the report
// before it, or nil. Progress alone waits for the heartbeat.
func urgency(last *Report, next Report) time.Duration {
	urgent := last == nil ||
		last.ConfigDigest != next.ConfigDigest ||
		!last.lastEnd().Equal(next.lastEnd()) ||
		!slices.EqualFunc(last.Retries, next.Retries, sameRetry) ||
		last.failureReason() != next.failureReason()
	mayPatchSoon := len(next.Requests) > 0 || slices.Contains([]ds.Phase{ds.OnTrial, ds.RollingBack, ds.Recovering, ds.BackingOut}, next.Phase)
	switch {
	case next.Phase == ds.Complete && (last == nil || last.Phase != ds.Complete):
		return 0
	case urgent && mayPatchSoon:
		return patchDelay
	case urgent:
		return 0
	case last.Phase != next.Phase,
		last.Operation != next.Operation,
		!slices.EqualFunc(last.Requests, next.Requests, sameRequest),
		!slices.EqualFunc(last.Blockers, next.Blockers, sameFinding),
		!slices.EqualFunc(last.Warnings, next.Warnings, sameFinding):
		return newsDelay
	}
	return heartbeatEvery
}

func (r Report) lastEnd() time.Time {
	if len(r.History) == 0 {
		return time.Time{}
	}
	return r.History[0].EndedAt
}

func (r Report) failureReason() ds.Reason {
	if r.Failure == nil {
		return ""
	}
	return r.Failure.Reason
}

func sameRequest(a, b ds.Request) bool {
	return a.Source == b.Source && a.RequestedAt.Equal(b.RequestedAt)
}

// sameFinding takes one piece of the agent's own work for another, such as the eviction of the next pod.
func sameFinding(a, b ds.Blocker) bool {
	sameObject := a.Namespace == b.Namespace && a.Name == b.Name
	return a.Kind == b.Kind && a.Reason == b.Reason && a.Needs == b.Needs && (sameObject || a.Needs == ds.NeedsWork)
}
