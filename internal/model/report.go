package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// ReportAnnotation holds a Report. On the Node it needs no permission beyond the cordon's, and goes when the Node does.
	ReportAnnotation = "agent.zedkube.io/report"
	// ReportFormat is the version of a Report. Fields may be added without changing it.
	ReportFormat = 1
)

// Everyone who watches Nodes receives each report, so it is kept small.
const (
	// MaxReportSize bounds the annotation's value, in bytes.
	MaxReportSize = 8 << 10
	// MaxReportedHistory is how many past operations a Report has at most.
	MaxReportedHistory = 5

	maxReportedFindings = 3 // blockers, warnings and halts
	maxReportedRequests = 4 // and retries
	maxReportedOutcomes = 8
	maxReportedReboots  = 20
	maxReportedText     = 300
)

// Report is what an agent says about itself on its Node: the main parts of its DrainStatus,
// a heartbeat, and the facts that a command needs from afar. Its JSON is a stored format.
type Report struct {
	Format  int    `json:"format"`
	Version string `json:"version"` // of the agent
	Site    string `json:"site,omitempty"`
	BootID  string `json:"bootID"`
	// Heartbeat is when this was written, by the API server's clock. All other times are by the node's.
	Heartbeat time.Time `json:"heartbeat"`
	// Stopped is set in the last report of an agent that was told to stop.
	Stopped bool `json:"stopped,omitempty"`

	ConfigDigest string `json:"configDigest"`
	// Config is for config.Reported to read. It is left out if it is too large.
	Config json.RawMessage `json:"config,omitempty"`
	// Reboots are the recent ones, which count against the reboot limit.
	Reboots []time.Time `json:"reboots,omitempty"`
	// History has the last few operations, the newest first. MoreHistory is set if the node knows of earlier ones.
	History     []Summary `json:"history,omitempty"`
	MoreHistory bool      `json:"moreHistory,omitempty"`
	// OpenOrders and EndedOrders have the Created of each KnownOrder, by its Key.
	OpenOrders  map[string]int64 `json:"openOrders,omitempty"`
	EndedOrders map[string]int64 `json:"endedOrders,omitempty"`

	Phase     ds.Phase     `json:"phase"`
	Operation ds.Operation `json:"operation,omitempty"`
	StartedAt time.Time    `json:"startedAt,omitzero"`
	Requests  []ds.Request `json:"requests,omitempty"`
	// Blockers are the first few, with those that need a person first. MoreBlockers counts the rest.
	Blockers     []ds.Blocker `json:"blockers,omitempty"`
	MoreBlockers int          `json:"moreBlockers,omitempty"`
	Warnings     []ds.Blocker `json:"warnings,omitempty"`
	Cordoned     bool         `json:"cordoned,omitempty"`
	HasTurn      bool         `json:"hasTurn,omitempty"`
	Failure      *ds.Failure  `json:"failure,omitempty"`
	Retries      []ds.Retry   `json:"retries,omitempty"`
	// Outcomes and Halts are the latest, with the very latest last.
	Outcomes []ds.Outcome `json:"outcomes,omitempty"`
	Halts    []ds.Halt    `json:"halts,omitempty"`
	OS       *ds.OS       `json:"os,omitempty"`
	// Update and UpdateTo are the State and Wanted of OS.
	Update   ds.UpdateState `json:"update,omitempty"`
	UpdateTo string         `json:"updateTo,omitempty"`
}

// ParseReport reads the value of ReportAnnotation.
func ParseReport(text string) (*Report, error) {
	var report Report
	err := json.Unmarshal([]byte(text), &report)
	// A newer format may give other fields other types, which does not keep this one from being decoded.
	if report.Format != ReportFormat && (err == nil || report.Format != 0) {
		return nil, fmt.Errorf("it has the format %d, and this zedkube reads only %d", report.Format, ReportFormat)
	}
	if err != nil {
		return nil, err
	}
	return &report, nil
}

// Brief returns what an agent keeps of a peer's report: whether that lives, what it does, what it waits for, whom it misses, and its orders.
func (r Report) Brief() Report {
	brief := Report{
		Format: r.Format, Version: r.Version, BootID: r.BootID, Heartbeat: r.Heartbeat, Stopped: r.Stopped,
		Phase: r.Phase, Operation: r.Operation, StartedAt: r.StartedAt, Blockers: slices.Clone(first(r.Blockers, 1)),
		Update: r.Update, UpdateTo: r.UpdateTo, OpenOrders: r.OpenOrders, EndedOrders: r.EndedOrders,
	}
	brief.Warnings = slices.DeleteFunc(slices.Clone(r.Warnings), func(w ds.Blocker) bool { return w.Reason != ds.ReasonPeerNotBack })
	if purpose := r.Purpose(); purpose != "" {
		brief.Requests = []ds.Request{{Purpose: purpose}}
	}
	return brief
}

// MainBlocker is the one that a person should read first, or the zero value if there is none.
func (r Report) MainBlocker() ds.Blocker {
	if len(r.Blockers) == 0 {
		return ds.Blocker{}
	}
	return r.Blockers[0]
}

// PhaseName is the phase as the commands print it. Complete would read as if the whole operation were over.
func PhaseName(phase ds.Phase) string {
	if phase == ds.Complete {
		return "Drained"
	}
	return string(phase)
}

// Headline is the value of StatusAnnotation. It leaves out what changes all the time, such as percentages.
func (r Report) Headline() string {
	text := fmt.Sprintf("%s: %s", r.Operation, r.Phase)
	if b := r.MainBlocker(); b.Reason != "" {
		text += fmt.Sprintf(": %s %s %s", b.Kind, Ref{Namespace: b.Namespace, Name: b.Name}, b.Reason)
	}
	return text
}

// Purpose is "maintenance" or "retirement" while the node is asked for that, and otherwise empty.
func (r Report) Purpose() string { return WithPurpose(r.Requests).Purpose }

// WithStatus returns the report with the main parts of the status.
func (r Report) WithStatus(status ds.DrainStatus) Report {
	r.Phase = status.Phase
	r.Operation = status.Operation
	r.StartedAt = status.StartedAt
	r.Requests = first(status.Requests, maxReportedRequests)
	r.Blockers = first(status.Blockers, maxReportedFindings)
	r.MoreBlockers = len(status.Blockers) - len(r.Blockers)
	r.Warnings = first(status.Warnings, maxReportedFindings)
	r.Cordoned = status.Cordoned
	r.HasTurn = status.HasTurn
	r.OS = status.OS
	r.Failure = status.Failure
	r.Retries = first(status.Retries, maxReportedRequests)
	r.Outcomes = Last(status.Outcomes, maxReportedOutcomes)
	r.Halts = Last(status.Halts, maxReportedFindings)
	os := cmp.Or(status.OS, &ds.OS{})
	r.Update = os.State
	r.UpdateTo = os.Wanted
	return r
}

// ReportedOrders is how many a report tells of. Everyone who watches Nodes receives each report.
const ReportedOrders = 32

// WithOrders returns the report with what the peers need to know of the last of those.
func (r Report) WithOrders(known []KnownOrder) Report {
	r.OpenOrders, r.EndedOrders = map[string]int64{}, map[string]int64{}
	for _, k := range Last(known, ReportedOrders) {
		if k.Ended {
			r.EndedOrders[k.Key] = k.Created
		} else {
			r.OpenOrders[k.Key] = k.Created
		}
	}
	return r
}

// IsDeliberate reports whether a blocker with that reason is one that someone has arranged, and so calls for nobody.
func IsDeliberate(reason ds.Reason) bool { return slices.Contains(deliberateReasons(), reason) }

// deliberateReasons are those that the alert ZedkubeNeedsAPerson leaves out.
func deliberateReasons() []ds.Reason {
	return []ds.Reason{ds.ReasonHeld, ds.ReasonPeerInMaintenance, ds.ReasonPodMustFinish, ds.ReasonSuspended, ds.ReasonWindowClosed}
}

// Sentence puts a blocker or a warning into the words of people.
func Sentence(b ds.Blocker) string {
	switch b.Kind {
	case ds.KindWindow:
		return b.Message
	case ds.KindAPI:
		return "the Kubernetes API: " + b.Message
	case ds.KindVM:
		b.Kind = "VM"
	}
	return fmt.Sprintf("%s %s: %s", b.Kind, Ref{Namespace: b.Namespace, Name: b.Name}, b.Message)
}

// Encode returns the annotation's value. To stay within MaxReportSize it shortens texts,
// and then leaves out what matters least.
func (r Report) Encode() string {
	r = r.clipped()
	for {
		data, _ := json.Marshal(r) // it has only strings, finite numbers and times of this era
		if len(data) <= MaxReportSize || !r.shrink() {
			return string(data)
		}
	}
}

// shrink leaves out one item, and returns false once only what has bounds of its own is left.
func (r *Report) shrink() bool {
	switch {
	case len(r.History) > 1:
		r.History = r.History[:len(r.History)-1]
		r.MoreHistory = true
	case len(r.Warnings) > 0:
		r.Warnings = r.Warnings[:len(r.Warnings)-1]
	case len(r.Blockers) > 1:
		r.Blockers = r.Blockers[:len(r.Blockers)-1]
		r.MoreBlockers++
	case len(r.Outcomes) > 2:
		r.Outcomes = r.Outcomes[1:]
	case r.Config != nil:
		r.Config = nil
	case len(r.History) > 0:
		r.History = nil
		r.MoreHistory = true
	case r.OS != nil:
		r.OS = nil
	case len(r.Halts) > 0:
		r.Halts = r.Halts[1:]
	case len(r.Retries) > 0:
		r.Retries = r.Retries[:len(r.Retries)-1]
	case len(r.Requests) > 0:
		r.Requests = r.Requests[:len(r.Requests)-1]
	case len(r.Blockers) > 0:
		r.Blockers = nil
		r.MoreBlockers++
	case len(r.Outcomes) > 0:
		r.Outcomes = r.Outcomes[1:]
	default:
		return false
	}
	return true
}

// clipped changes nothing that it shares with r.
func (r Report) clipped() Report {
	clip(&r.Version, &r.BootID, &r.UpdateTo)
	r.StartedAt = r.StartedAt.Truncate(time.Second)
	r.Reboots = Last(r.Reboots, maxReportedReboots)
	r.Requests = edited(r.Requests, clipRequest)
	r.Blockers = edited(r.Blockers, clipFinding)
	r.Warnings = edited(r.Warnings, clipFinding)
	r.Retries = edited(r.Retries, func(retry *ds.Retry) { clip(&retry.Refusal) })
	r.Outcomes = edited(r.Outcomes, func(outcome *ds.Outcome) { clip(&outcome.Message) })
	r.Halts = edited(r.Halts, func(halt *ds.Halt) { clip(&halt.Message) })
	if r.Failure != nil {
		r.Failure = new(*r.Failure)
		clip(&r.Failure.Message)
	}
	if r.OS != nil {
		r.OS = new(*r.OS)
		clip(&r.OS.Running, &r.OS.Wanted, &r.OS.Cause)
	}
	r.MoreHistory = r.MoreHistory || len(r.History) > MaxReportedHistory
	r.History = edited(first(r.History, MaxReportedHistory), func(s *Summary) { *s = s.Clipped(maxReportedRequests) })
	return r
}

func clipRequest(request *ds.Request) {
	clip(&request.Detail, &request.User)
	if request.Source == SentinelCommandSource {
		request.Detail = "" // a stored history may have the whole command line here
	}
}

func clipFinding(b *ds.Blocker) { clip(&b.Name, &b.Message, &b.Remedy) }

func clip(texts ...*string) {
	for _, text := range texts {
		if len(*text) > maxReportedText {
			*text = strings.ToValidUTF8((*text)[:maxReportedText], "") + "..."
		}
	}
}

// edited returns a copy of the items, each of them edited.
func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }

// Last returns the last n items, or all if there are fewer.
func Last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

// WithPurpose returns the published request for a maintenance or a retirement, or the zero value if there is none.
func WithPurpose(requests []ds.Request) ds.Request {
	for _, request := range requests {
		if request.Purpose != "" {
			return request
		}
	}
	return ds.Request{}
}
