package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const blockerTimer = "blocker/"

func about(kind ds.Kind, ref Ref) ds.Blocker {
	return ds.Blocker{Kind: kind, Namespace: ref.Namespace, Name: ref.Name}
}

func aboutNode(name string) ds.Blocker { return about(ds.KindNode, Ref{Name: name}) }

func apiRef() Ref { return Ref{Name: "kubernetes"} }

// block names something that needs a person or the calendar. While there is
// one, the node takes no turn and no cordon, and moves nothing.
func (d *decider) block(b ds.Blocker, reason ds.Reason, message, remedy string) {
	b.Needs = ds.NeedsPerson
	d.out.Status.Blockers = append(d.out.Status.Blockers, d.fill(b, reason, message, remedy))
}

// wait names something outside the agent that should end by itself.
func (d *decider) wait(b ds.Blocker, reason ds.Reason, message, remedy string) {
	b.Needs = ds.NeedsTime
	d.out.Status.Blockers = append(d.out.Status.Blockers, d.fill(b, reason, message, remedy))
}

// work names something that the agent is doing.
func (d *decider) work(b ds.Blocker, reason ds.Reason, message string) {
	b.Needs = ds.NeedsWork
	d.out.Status.Blockers = append(d.out.Status.Blockers, d.fill(b, reason, message, "it is under way"))
}

func (d *decider) warn(b ds.Blocker, reason ds.Reason, message, remedy string) {
	d.out.Status.Warnings = append(d.out.Status.Warnings, d.fill(b, reason, message, remedy))
}

func (d *decider) fill(b ds.Blocker, reason ds.Reason, message, remedy string) ds.Blocker {
	b.Reason, b.Message, b.Remedy = reason, clip(message), remedy
	b.Since = d.since(blockerTimer + string(b.Kind) + "/" + b.Namespace + "/" + b.Name + "/" + string(reason)).Wall
	return b
}

// blocked reports whether a rule has added a blocker.
func (d *decider) blocked(rule func()) bool {
	before := len(d.out.Status.Blockers)
	rule()
	return len(d.out.Status.Blockers) > before
}

func (d *decider) needsPerson() bool {
	return slices.ContainsFunc(d.out.Status.Blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsPerson })
}

// clip bounds text that comes from outside.
func clip(text string) string {
	const limit = 600
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// short prints a duration as people say it.
func short(d time.Duration) string {
	switch d = d.Round(time.Second); {
	case d < time.Minute:
		return d.String()
	case d < time.Hour:
		return fmt.Sprintf("%dm", d.Round(time.Minute)/time.Minute)
	}
	return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
