package plan

import (
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Attempts is what the one who takes steps tells Decide about them. It is lost with the process.
type Attempts map[StepKey]Attempt

// Start notes that the step is being taken.
func (all Attempts) Start(s Step) {
	a := all[s.Key]
	if a.Version != s.Version {
		a.Result = Result{}
	}
	a.Version, a.Running = s.Version, true
	all[s.Key] = a
}

// End notes how the step has gone.
func (all Attempts) End(s Step, result Result, now Time) {
	a := Attempt{Version: s.Version, Ended: now.Up, Result: result}
	if result.Err != "" {
		a.Failures = all[s.Key].Failures + 1
	}
	all[s.Key] = a
}

// Forget drops those that have ended, once their operation is over.
func (all Attempts) Forget() {
	maps.DeleteFunc(all, func(_ StepKey, a Attempt) bool { return !a.Running })
}

// Attempt is how the last try of a step has gone.
type Attempt struct {
	Version  string
	Running  bool
	Ended    time.Duration // Time.Up
	Failures int           // in a row
	Result
}

// Result is what a step returns.
type Result struct {
	Err       string
	Conflict  bool // the object has changed since the decision
	Refused   bool // 429: a budget or a webhook says not now
	Signalled bool // a command was killed by someone else, as in a shutdown
	Output    string
	Workload  Workload
}

func (a Attempt) succeeded() bool { return a.Ended != 0 && !a.Running && a.Err == "" }

// failed is also true while a step that has failed is being tried again.
func (a Attempt) failed() bool { return a.Err != "" && !a.Conflict }

const (
	// settleTime is how long watches may take to show our own write.
	settleTime = 3 * time.Second
	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

func step(action Action, object, version string) Step {
	return Step{Key: StepKey{action.verb(), object}, Version: version, Action: action}
}

func (d *decider) attempt(action Action, object string) Attempt {
	return d.Attempts[StepKey{action.verb(), object}]
}

// try takes a step on the cluster, unless it runs, waits for its effect to
// show, or backs off. It returns the last attempt.
func (d *decider) try(s Step) Attempt {
	a, tried := d.Attempts[s.Key]
	moved := a.Version != s.Version
	switch {
	case a.Running:
		return a
	case !tried:
	case a.failed():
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
	return a.succeeded()
}

func (d *decider) reportFailure(s Step, a Attempt) {
	if a.failed() {
		d.wait(about(ds.KindAPI, apiRef()), ds.ReasonWriteFailed, "cannot "+s.Key.Verb+" "+s.Key.Object+": "+a.Err,
			"it is tried again by itself; zedkube doctor checks the permissions")
	}
}

// once takes a step until it has succeeded for its Version, at most every
// retry after a failure. It returns the attempt for that Version.
func (d *decider) once(s Step, retry time.Duration) Attempt {
	a, tried := d.Attempts[s.Key]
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
		return !slices.Contains([]string{Run{}.verb(), SetGuard{}.verb(), Confirm{}.verb(), MarkNode{}.verb(), SetTurn{}.verb()}, key.Verb)
	}
	for key, a := range d.Attempts {
		if a.Running && matters(key) {
			return true
		}
	}
	for _, s := range d.out.Steps {
		if matters(s.Key) {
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
