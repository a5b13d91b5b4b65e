package agentreport

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Everyone who watches Nodes receives each report, so it is kept small.
const (
	// MaxSize bounds the annotation's value, in bytes.
	MaxSize = 8 << 10
	// MaxHistory is how many past operations a Report has at most.
	MaxHistory = 5

	maxFindings = 3 // blockers, and warnings
	maxRequests = 4
	maxReboots  = 20
	maxText     = 300
)

// WithStatus returns the report with the main parts of the status.
func (r Report) WithStatus(status ds.DrainStatus) Report {
	r.Phase = status.Phase
	r.Operation = status.Operation
	r.StartedAt = status.StartedAt
	r.Requests = status.Requests
	r.Blockers = mainBlockers(status.Blockers)
	r.MoreBlockers = len(status.Blockers) - len(r.Blockers)
	r.Warnings = first(status.Warnings, maxFindings)
	r.Failure = status.Failure
	return r.withRetries(status)
}

// mainBlockers prefers what needs a person, and then what needs time, to the agent's own work.
func mainBlockers(blockers []ds.Blocker) []ds.Blocker {
	order := []ds.Needs{ds.NeedsWork, ds.NeedsTime, ds.NeedsPerson}
	sorted := slices.SortedStableFunc(slices.Values(blockers), func(a, b ds.Blocker) int {
		return cmp.Compare(slices.Index(order, b.Needs), slices.Index(order, a.Needs))
	})
	return first(sorted, maxFindings)
}

// Encode returns the annotation's value. To stay within MaxSize it shortens texts,
// and then leaves out what matters least.
func (r Report) Encode() string {
	r = r.clipped()
	for {
		data, _ := json.Marshal(r) // it has only strings, finite numbers and times of this era
		if len(data) <= MaxSize {
			return string(data)
		}
		switch {
		case len(r.History) > 1:
			r.History = r.History[:len(r.History)-1]
			r.MoreHistory = true
		case len(r.Warnings) > 0:
			r.Warnings = r.Warnings[:len(r.Warnings)-1]
		case len(r.Blockers) > 1:
			r.Blockers = r.Blockers[:len(r.Blockers)-1]
			r.MoreBlockers++
		case r.Config != nil:
			r.Config = nil
		case len(r.History) > 0:
			r.History = nil
			r.MoreHistory = true
		case len(r.Requests) > 0:
			r.Requests = r.Requests[:len(r.Requests)-1]
		case len(r.Blockers) > 0:
			r.Blockers = nil
			r.MoreBlockers++
		default:
			return string(data) // what is left has bounds of its own
		}
	}
}

// clipped shares no list with r that it changes.
func (r Report) clipped() Report {
	r.Version = clip(r.Version)
	r.BootID = clip(r.BootID)
	r.StartedAt = r.StartedAt.Truncate(time.Second)
	r.Reboots = r.Reboots[max(0, len(r.Reboots)-maxReboots):]
	r.Requests = clipRequests(r.Requests)
	r.Blockers = clipFindings(r.Blockers)
	r.Warnings = clipFindings(r.Warnings)
	if r.Failure != nil {
		r.Failure = &ds.Failure{Reason: r.Failure.Reason, Message: clip(r.Failure.Message), At: r.Failure.At}
	}
	r.MoreHistory = len(r.History) > MaxHistory
	r.History = slices.Clone(first(r.History, MaxHistory))
	for i, summary := range r.History {
		r.History[i] = clipSummary(summary)
	}
	return r
}

func clipSummary(s model.Summary) model.Summary {
	s.Message = clip(s.Message)
	s.Requests = clipRequests(s.Requests)
	s.Timings = slices.Clone(s.Timings)
	for i, timing := range s.Timings {
		s.Timings[i].Seconds = math.Round(timing.Seconds*10) / 10
	}
	return s
}

func clipRequests(requests []ds.Request) []ds.Request {
	requests = slices.Clone(first(requests, maxRequests))
	for i, request := range requests {
		requests[i].Detail = clip(request.Detail)
		if request.Source == model.SentinelCommandSource {
			requests[i].Detail = "" // the first release has stored the whole command line here
		}
	}
	return requests
}

func clipFindings(findings []ds.Blocker) []ds.Blocker {
	findings = slices.Clone(findings)
	for i, finding := range findings {
		findings[i].Name = clip(finding.Name)
		findings[i].Message = clip(finding.Message)
		findings[i].Remedy = clip(finding.Remedy)
	}
	return findings
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "..."
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }
