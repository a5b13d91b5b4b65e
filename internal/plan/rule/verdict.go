// Package rule has what every rule of the plan is made of: the verdict that it gives, the facts and
// timers that it reads, the queue of the steps that it wants, and the measure of its progress.
package rule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Verdict says whether the operation may go on. The zero value is unknown, which
// is never open, so a rule that says nothing keeps its gate shut. A rule starts
// from Open, and adds what it finds.
type Verdict struct {
	known    bool
	blockers []ds.Blocker
	warnings []ds.Blocker
	progress Progress
}

// Open is the verdict of a rule that has looked, and found nothing in the way.
func Open() Verdict { return Verdict{known: true} }

// IsOpen reports whether the rule has looked, and nothing blocks.
func (v Verdict) IsOpen() bool { return v.known && len(v.blockers) == 0 }

// IsClosed reports whether the rule has looked, and something blocks.
func (v Verdict) IsClosed() bool { return v.known && len(v.blockers) > 0 }

// IsUnknown reports whether some fact was missing. Nothing may be disturbed then.
func (v Verdict) IsUnknown() bool { return !v.known }

// NeedsPerson reports whether Block has been called.
func (v Verdict) NeedsPerson() bool {
	return slices.ContainsFunc(v.blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsPerson })
}

// BlocksOn reports whether a blocker names the subject.
func (v Verdict) BlocksOn(s Subject) bool {
	return slices.ContainsFunc(v.blockers, func(b ds.Blocker) bool { return b.Kind == s.Kind && b.Namespace == s.Namespace && b.Name == s.Name })
}

// Block adds a blocker that needs a person or the calendar. While there is one,
// the node takes no turn and no cordon, and moves nothing.
func (v *Verdict) Block(s Subject, reason ds.Reason, message, remedy string) {
	v.blockers = append(v.blockers, finding(s, ds.NeedsPerson, reason, message, remedy))
}

// Wait adds a blocker outside the agent that should end by itself.
func (v *Verdict) Wait(s Subject, reason ds.Reason, message, remedy string) {
	v.blockers = append(v.blockers, finding(s, ds.NeedsTime, reason, message, remedy))
}

// needsLuck is the Needs of a blocker from Stuck, until Blockers or ForPreview says what to publish.
const needsLuck ds.Needs = "luck"

// Stuck adds a blocker that is not likely to end by itself, but that may once the drain has begun.
// The agent tries all the same, after the nodes that have none.
func (v *Verdict) Stuck(s Subject, reason ds.Reason, message, remedy string) {
	v.blockers = append(v.blockers, finding(s, needsLuck, reason, message, remedy))
}

// IsStuck reports whether Stuck has been called.
func (v Verdict) IsStuck() bool {
	return slices.ContainsFunc(v.blockers, func(b ds.Blocker) bool { return b.Needs == needsLuck })
}

// ForPreview returns the verdict in which what is stuck needs a person, since nobody should count on it.
func (v Verdict) ForPreview() Verdict { return v.withStuckAs(ds.NeedsPerson) }

func (v Verdict) withStuckAs(needs ds.Needs) Verdict {
	v.blockers = slices.Clone(v.blockers)
	for i, b := range v.blockers {
		if b.Needs == needsLuck {
			v.blockers[i].Needs = needs
		}
	}
	return v
}

// InProgress adds a blocker that the agent itself is working on.
func (v *Verdict) InProgress(s Subject, reason ds.Reason, message string) {
	v.blockers = append(v.blockers, finding(s, ds.NeedsWork, reason, message, "it is under way"))
}

// Unknown makes the verdict unknown, and says which fact is missing.
func (v *Verdict) Unknown(s Subject, reason ds.Reason, message, remedy string) {
	v.known = false
	v.Wait(s, reason, message, remedy)
}

// Warn adds something that people should know, but that holds nothing up.
func (v *Verdict) Warn(s Subject, reason ds.Reason, message, remedy string) {
	v.warnings = append(v.warnings, finding(s, "", reason, message, remedy))
}

// Add takes in another verdict. The result is open only if both were.
func (v *Verdict) Add(other Verdict) {
	v.known = v.known && other.known
	v.blockers = append(v.blockers, other.blockers...)
	v.warnings = append(v.warnings, other.warnings...)
	v.addProgress(other.progress)
}

// All is the sum of the verdicts.
func All(verdicts ...Verdict) Verdict {
	all := Open()
	for _, v := range verdicts {
		all.Add(v)
	}
	return all
}

// Working is the verdict of a rule that waits for one piece of the agent's own work.
func Working(s Subject, reason ds.Reason, message string) Verdict {
	v := Open()
	v.InProgress(s, reason, message)
	return v
}

// Waiting is the verdict of a rule that has one thing to Wait for.
func Waiting(s Subject, reason ds.Reason, message, remedy string) Verdict {
	v := Open()
	v.Wait(s, reason, message, remedy)
	return v
}

// Blocked is the verdict of a rule that has one thing to Block on.
func Blocked(s Subject, reason ds.Reason, message, remedy string) Verdict {
	v := Open()
	v.Block(s, reason, message, remedy)
	return v
}

// Blockers lists the blockers: those that need a person first, the agent's own work last.
func (v Verdict) Blockers() []ds.Blocker {
	order := []ds.Needs{ds.NeedsPerson, ds.NeedsTime, ds.NeedsWork}
	return slices.SortedStableFunc(slices.Values(v.withStuckAs(ds.NeedsTime).blockers), func(a, b ds.Blocker) int {
		return cmp.Compare(slices.Index(order, a.Needs), slices.Index(order, b.Needs))
	})
}

// Warnings lists the warnings.
func (v Verdict) Warnings() []ds.Blocker { return slices.Clone(v.warnings) }

// AsWarnings returns an open verdict that warns of what blocks this one.
func (v Verdict) AsWarnings() Verdict {
	warnings := Verdict{known: true, warnings: v.Warnings()}
	for _, b := range v.blockers {
		b.Needs = ""
		warnings.warnings = append(warnings.warnings, b)
	}
	return warnings
}

// MainBlocker puts the most pressing blocker into a sentence.
func (v Verdict) MainBlocker() string {
	if len(v.blockers) == 0 {
		return "no blocker is known"
	}
	return Describe(v.Blockers()[0])
}

// Describe puts a blocker or a warning into a sentence.
func Describe(b ds.Blocker) string {
	return fmt.Sprintf("%s %s: %s", b.Kind, model.Ref{Namespace: b.Namespace, Name: b.Name}, b.Message)
}

func finding(s Subject, needs ds.Needs, reason ds.Reason, message, remedy string) ds.Blocker {
	return ds.Blocker{
		Kind: s.Kind, Namespace: s.Namespace, Name: phrase.Clip(s.Name), Percent: s.Percent, SecondsLeft: s.SecondsLeft,
		Needs: needs, Reason: reason, Message: phrase.Clip(message), Remedy: remedy,
	}
}

// Subject is the object that a blocker or a warning names.
type Subject struct {
	Kind ds.Kind
	model.Ref
	// Percent and SecondsLeft are set where progress can be measured.
	Percent     *int
	SecondsLeft int
}

// About names a namespaced object.
func About(kind ds.Kind, ref model.Ref) Subject { return Subject{Kind: kind, Ref: ref} }

// Named names something that has no namespace.
func Named(kind ds.Kind, name string) Subject { return About(kind, model.Ref{Name: name}) }

// Node names a Node.
func Node(name string) Subject { return Named(ds.KindNode, name) }

// API names the Kubernetes API.
func API() Subject { return Named(ds.KindAPI, "kubernetes") }
