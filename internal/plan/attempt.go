package plan

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// settleTime is how long watches may take to show our own write.
	settleTime = 3 * time.Second
	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

func step(action Action, _, version string) Step {
	return Step{Version: version, Action: action}
}

func (d *decider) attempt(action Action) Attempt {
	return d.Attempts[action.Key()]
}

// try takes a step on the cluster, unless it runs, waits for its effect to
// show, or backs off. It returns the last attempt.
func (d *decider) try(s Step) Attempt {
	a, tried := d.Attempts[s.Key()]
	moved := a.Version != s.Version
	switch {
	case a.Running:
		return a
	case !tried:
	case a.Failed():
		if reopened := a.Refused && moved; !reopened && !d.passed(a.Ended+backoff(a.Failures, firstRetry, lastRetry)) {
			return a
		}
	case !moved:
		if !d.passed(a.Ended + settleTime) {
			return a
		}
		d.out.Resync = true // a watch has gone silent
	case a.Failures > 2:
		// Many agents contend for the Lease: spread them out.
		if !d.passed(a.Ended + d.jitter(a.Failures)) {
			return a
		}
	}
	d.out.Steps = append(d.out.Steps, s)
	return a
}

// do is try, and reports a failure as a blocker.
func (d *decider) do(s Step) { d.reportFailure(s, d.try(s)) }

// doOnce is do for a step whose effect no watch shows. It reports whether it has succeeded.
func (d *decider) doOnce(s Step) bool {
	a := d.once(s, lastRetry)
	d.reportFailure(s, a)
	return a.Succeeded()
}

func (d *decider) reportFailure(s Step, a Attempt) {
	if a.Failed() {
		d.wait(about(ds.KindAPI, apiRef()), ds.ReasonWriteFailed, "cannot "+s.Key().String()+": "+a.Err,
			"it is tried again by itself; zedkube doctor checks the permissions")
	}
}

// once takes a step until it has succeeded for its Version, at most every
// retry after a failure. It returns the attempt for that Version.
func (d *decider) once(s Step, retry time.Duration) Attempt {
	a, tried := d.Attempts[s.Key()]
	if a.Version != s.Version || !tried {
		if !a.Running {
			d.out.Steps = append(d.out.Steps, s)
		}
		return Attempt{}
	}
	if !a.Running && a.Err != "" && retry > 0 && d.passed(a.Ended+backoff(a.Failures, time.Second, retry)) {
		d.out.Steps = append(d.out.Steps, s)
		return Attempt{Result: a.Result, Running: true}
	}
	return a
}

// writing reports whether a write to the cluster is under way that a fresh read might miss.
func (d *decider) writing() bool {
	matters := func(key StepKey) bool {
		// The Node and the Lease are left out: no write to them opens a gate unseen.
		return !slices.Contains([]Verb{VerbRun, VerbSetGuard, VerbConfirm, VerbPatchNode, VerbSetTurn}, key.Verb)
	}
	for key, a := range d.Attempts {
		if a.Running && matters(key) {
			return true
		}
	}
	for _, s := range d.out.Steps {
		if matters(s.Key()) {
			return true
		}
	}
	return false
}

func backoff(failures int, first, last time.Duration) time.Duration {
	return min(first<<min(max(failures-1, 0), 20), last)
}

func (d *decider) jitter(failures int) time.Duration {
	return time.Duration(hash(d.self.Name, strconv.Itoa(failures))%uint64(min(failures, 20)*100)) * time.Millisecond
}

func hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write(append([]byte(part), 0))
	}
	return h.Sum64()
}
