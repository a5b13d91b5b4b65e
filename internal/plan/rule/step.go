package rule

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// SettleTime is how long the watches may take to show the agent's own write, if the API server is quick.
	SettleTime = 3 * time.Second
	// longestSettleTime is about how often the watches of an operation are renewed anyway.
	longestSettleTime = 20 * time.Second
	// MaxBackoff is the longest wait between two tries of a step on the cluster.
	MaxBackoff = 10 * time.Second
	minBackoff = 250 * time.Millisecond
	// NoRetry tells RunToSuccess to leave a step that has failed.
	NoRetry time.Duration = 0
)

// Queue collects the steps to start and the Events to send. It decides when a wanted step is taken: never
// twice at once, not before the watches can show its last try, and with back-off after a failure.
type Queue struct {
	Steps  []model.Step
	Events []model.Event
	// Resync is set when a write has not shown in the watches: one has gone silent.
	Resync bool
	// AwaitedRead is the Version of the Confirm step whose answer is awaited.
	AwaitedRead string

	node     string
	attempts model.Attempts
	clock    *Clock
	fresh    *FreshRead
}

// NewQueue returns an empty queue for that node's agent.
func NewQueue(node string, attempts model.Attempts, clock *Clock, fresh *FreshRead) *Queue {
	return &Queue{node: node, attempts: attempts, clock: clock, fresh: fresh}
}

// Announce sends an Event.
func (q *Queue) Announce(event model.Event) { q.Events = append(q.Events, event) }

// add leaves out a step that another rule has asked for already.
func (q *Queue) add(s model.Step) {
	if !q.Starts(s.Action) {
		q.Steps = append(q.Steps, s)
	}
}

// ReportBug tells of something that the rules do not foresee. The agent stays up.
func (q *Queue) ReportBug(what string) {
	q.Announce(model.WarningEvent("Bug", what+"; report this as a bug"))
}

// Starts reports whether the queue has a step with the action's key.
func (q *Queue) Starts(action model.Action) bool {
	key := action.Key()
	return slices.ContainsFunc(q.Steps, func(s model.Step) bool { return s.Key() == key })
}

// Ensure asks for a write whose effect a watch will show. Callers ask in every decision
// until it does. If the write has succeeded and still does not show, the watches are
// started anew. It returns the previous attempt.
func (q *Queue) Ensure(action model.Action, version string) model.Attempt {
	last, tried := q.attempts[action.Key()]
	if last.Running {
		return last
	}
	if tried && !q.dueAgain(last, version) {
		return last
	}
	if tried && last.Version == version && !last.Failed() {
		q.Resync = true
	}
	q.add(model.Step{Action: action, Version: version})
	return last
}

func (q *Queue) dueAgain(last model.Attempt, version string) bool {
	changed := last.Version != version
	switch {
	case last.Refused && changed: // what refused it, such as a budget, may allow it now
		return true
	case last.Failed():
		return q.BackedOff(last)
	case !changed:
		return q.HasSettled(last)
	case last.Failures > 2: // many agents contend for the Lease: spread them out
		return q.clock.Passed(last.Ended + q.jitter(last.Failures))
	}
	return true
}

// settleTimesLatency is how many times as long as a write has taken the watches get to show it.
const settleTimesLatency = 10

// HasSettled reports whether the watches should show a write by now. A server that is slow to answer
// is slow to deliver too, and starting the watches anew would only add to its load.
func (q *Queue) HasSettled(write model.Attempt) bool {
	return q.clock.Passed(write.Ended + min(max(SettleTime, settleTimesLatency*write.Took()), longestSettleTime))
}

// BackedOff reports whether the wait after a failed attempt is over.
func (q *Queue) BackedOff(failed model.Attempt) bool {
	return q.clock.Passed(failed.Ended + Backoff(failed.Failures, minBackoff, MaxBackoff))
}

// jitter doubles its range with each conflict, until the tries of all who contend are few enough to succeed.
func (q *Queue) jitter(failures int) time.Duration {
	spread := uint64(Backoff(failures, 75*time.Millisecond, 10*time.Second).Milliseconds())
	return time.Duration(Hash(q.node, strconv.Itoa(failures))%spread) * time.Millisecond
}

// EnsureOrBlock is Ensure, with a verdict that is closed while the write fails. Open does not mean done.
func (q *Queue) EnsureOrBlock(action model.Action, version string) Verdict {
	return Failure(action, q.Ensure(action, version))
}

// RunToSuccess takes a step whose effect no watch shows, until it has succeeded for this
// version. After failures it backs off, up to maxBackoff. It returns the attempt
// for this version, which is the zero value before the first.
func (q *Queue) RunToSuccess(action model.Action, version string, maxBackoff time.Duration) model.Attempt {
	return q.Retry(action, version, time.Second, maxBackoff)
}

// Retry is RunToSuccess with a back-off that begins at firstBackoff.
func (q *Queue) Retry(action model.Action, version string, firstBackoff, maxBackoff time.Duration) model.Attempt {
	last, tried := q.attempts[action.Key()]
	s := model.Step{Action: action, Version: version}
	if !tried || last.Version != version {
		if !last.Running {
			q.add(s)
		}
		return model.Attempt{}
	}
	if last.Running || last.Err == "" || maxBackoff == NoRetry {
		return last
	}
	if q.clock.Passed(last.Ended + Backoff(last.Failures, firstBackoff, maxBackoff)) {
		q.add(s)
		last.Running = true
	}
	return last
}

// Poll is RunToSuccess, but it also repeats a step that has succeeded, at that interval.
func (q *Queue) Poll(action model.Action, version string, interval time.Duration) model.Attempt {
	last := q.RunToSuccess(action, version, interval)
	if last.Succeeded() && q.clock.Passed(last.Ended+interval) {
		q.add(model.Step{Action: action, Version: version})
	}
	return last
}

// Failure is a verdict that is closed if the attempt has failed.
func Failure(action model.Action, last model.Attempt) Verdict {
	v := Open()
	if !last.Failed() {
		return v
	}
	message := "cannot " + action.Key().String() + ": " + last.Err
	if grant := action.Key().Verb.Grant(); last.NotPermitted && grant != "" {
		v.Block(API(), ds.ReasonWriteFailed, message, grant.Cure())
	} else {
		v.Wait(API(), ds.ReasonWriteFailed, message, "it is tried again by itself; zedkube doctor checks the permissions")
	}
	return v
}

// Unseen reports whether a write is under way, or has succeeded too recently for
// the watch to show it. watched is the version of the object that the watch shows.
func (q *Queue) Unseen(action model.Action, watched string) bool {
	last := q.attempts[action.Key()]
	return last.Running || last.Succeeded() && last.Version == watched && !q.HasSettled(last)
}

// Recent counts the steps with that verb that run, or have ended within the period.
func (q *Queue) Recent(verb model.Verb, period time.Duration) (n int) {
	for key, attempt := range q.attempts {
		if key.Verb == verb && (attempt.Running || !q.clock.Passed(attempt.Ended+period)) {
			n++
		}
	}
	return n
}

// HasTried reports whether a step with one of the verbs has been taken in this operation.
func (q *Queue) HasTried(verbs ...model.Verb) bool {
	for key := range q.attempts {
		if slices.Contains(verbs, key.Verb) {
			return true
		}
	}
	return false
}

// RunHook is open once the hook has succeeded in this operation, or if none is
// configured. Until then it runs the hook, and it notes the success in journal.
func (q *Queue) RunHook(hook model.HostCommand, config model.Config, journal *model.Operation) Verdict {
	v := Open()
	if !journal.HookDue(hook, config) {
		return v
	}
	subject := Named(ds.KindHook, string(hook))
	attempt := q.RunToSuccess(model.Run{Command: hook, Operation: journal.Kind}, journal.ID, model.HookRetry)
	switch {
	case attempt.Succeeded():
		journal.Hooks = append(journal.Hooks, hook)
	case attempt.Failed():
		v.Wait(subject, ds.ReasonHookFailed, attempt.Err, "it is tried again by itself; correct the hook, or what it checks")
	default:
		v.InProgress(subject, ds.ReasonHookRunning, "the hook runs")
		v.Running(subject, "")
	}
	return v
}

// Hash makes a number that follows from its parts, for a name that must be unique
// or a delay that must vary. Migrations keep such names across an upgrade.
func Hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write(append([]byte(part), 0)) // a hash never fails to write
	}
	return h.Sum64()
}

// FreshRead says whether a decision's cluster was read past the watches.
type FreshRead struct {
	// State is the state that asks. A read serves only the state that asked for it.
	State     model.State
	Available bool
	Used      bool // Confirm has relied on it
}

// awaitingRead lasts while each decision asks for the read. A decision that does
// not ask may have changed something, so an answer that began before it is void.
type awaitingRead struct {
	Condition
	state model.State
}

// Confirm is open if this decision is made on a fresh read. Otherwise it asks for one.
func (q *Queue) Confirm(scope model.Scope) Verdict {
	if q.HasFreshRead() {
		q.UseFreshRead()
		return Open()
	}
	v := Working(API(), ds.ReasonReading, "confirming with fresh reads")
	if q.writing() {
		return v
	}
	q.AwaitedRead = fmt.Sprint(q.fresh.State, "@", q.clock.Since(awaitingRead{state: q.fresh.State}))
	v.Add(q.EnsureOrBlock(model.Confirm{Scope: scope}, q.AwaitedRead))
	return v
}

// HasFreshRead reports whether this decision is made on a fresh read.
func (q *Queue) HasFreshRead() bool { return q.fresh.Available }

// UseFreshRead notes that the read has borne the watches out.
func (q *Queue) UseFreshRead() { q.fresh.Used = true }

// writing reports whether a write is under way that a fresh read might miss.
func (q *Queue) writing() bool {
	for key, attempt := range q.attempts {
		if attempt.Running && changesWorkloads(key) {
			return true
		}
	}
	return slices.ContainsFunc(q.Steps, func(s model.Step) bool { return changesWorkloads(s.Key()) })
}

// changesWorkloads leaves out the Node, the Leases and NodeOperations: no write to them opens a gate unseen.
func changesWorkloads(key model.StepKey) bool {
	switch key.Verb {
	case model.VerbConfirm, model.VerbPatchNode, model.VerbSetTurn, model.VerbSetOrderStatus, model.VerbCopyRecord, model.VerbCopyHistory:
		return false
	}
	return !key.Verb.OnlyReads() && !key.Verb.OnHost()
}
