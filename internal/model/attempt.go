package model

import (
	"maps"
	"time"
)

// Attempts is how the last try of each step has gone. The agent keeps it, and
// it is lost with the process.
type Attempts map[StepKey]Attempt

// Start notes that the step is being taken.
func (all Attempts) Start(s Step, now Time) {
	a := all[s.Key()]
	if a.Version != s.Version {
		a.Result = Result{}
	}
	a.Version = s.Version
	a.Running = true
	a.Started = now.Up
	all[s.Key()] = a
}

// End notes how the step has gone.
func (all Attempts) End(s Step, result Result, now Time) {
	a := Attempt{Version: s.Version, Started: all[s.Key()].Started, Ended: now.Up, Result: result}
	if result.Err != "" {
		a.Failures = all[s.Key()].Failures + 1
	}
	all[s.Key()] = a
}

// Forget drops those that have ended, once their operation is over.
func (all Attempts) Forget() {
	maps.DeleteFunc(all, func(_ StepKey, a Attempt) bool { return !a.Running })
}

// Attempt is the last try of a step. The zero value is a step never tried.
type Attempt struct {
	Version        string
	Running        bool
	Started, Ended time.Duration // Time.Up
	Failures       int           // in a row
	Result
}

// Took is how long the try has lasted, or 0 while it runs.
func (a Attempt) Took() time.Duration { return max(0, a.Ended-a.Started) }

// Succeeded reports whether the try has ended well.
func (a Attempt) Succeeded() bool { return a.Ended != 0 && !a.Running && a.Err == "" }

// Failed stays true while a step that has failed is tried again. A conflict is no failure.
func (a Attempt) Failed() bool { return a.Err != "" && !a.Conflict }

// Result is what a step returns.
type Result struct {
	Err          string
	Conflict     bool // the object has changed since the decision
	Refused      bool // 429: a budget or a webhook says not now
	Denied       bool // the API has answered that it will not do this: it is invalid or forbidden
	NotPermitted bool // it is these credentials that may not
	NotFound     bool
	Unreachable  bool // no API server has answered
	Signalled    bool // a command was killed by someone else, as in a shutdown
	Transient    bool // a download or an updater may succeed if it is tried again
	Final        bool // the updater has given the version up, so no other try can succeed
	Output       string
	// Slot comes with the version that RunOSVersion reads, from an updater that can name the slot that has booted.
	Slot     string
	Workload Workload
	// LastLines is the end of what a failed command has printed. It stays on the host, so the plan never gets it.
	LastLines string
}

// ErrWithOutput is Err and LastLines, for someone at the host's own terminal.
func (r Result) ErrWithOutput() string {
	if r.LastLines == "" {
		return r.Err
	}
	return r.Err + ": " + r.LastLines
}
