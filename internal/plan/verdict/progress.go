package verdict

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Progress is what the rules say about how their waits advance. A rule that says
// nothing makes progress only when the object that it names stops blocking.
type Progress struct {
	// Levels are measures that only rise while all goes well.
	Levels []Level
	// Runs name work that runs now and ends by itself, but may fail.
	Runs []Run
	// Allowance is the longest that one of the waits may rightly show nothing.
	Allowance time.Duration
	// Discounted are the objects of which nothing counts as progress.
	Discounted []Subject
}

// Gauge names a measure: of which object, and of which part of it.
type Gauge struct {
	Kind ds.Kind
	model.Ref
	Part string
}

// Level is one reading of a Gauge.
type Level struct {
	Gauge
	Value int
}

// Run names one execution of something, such as one migration of a VMI.
type Run Gauge

// Reached reports a measure, such as a rebuild's percentage. A value above all earlier ones is progress.
func (v *Verdict) Reached(s Subject, part string, value int) {
	v.progress.Levels = append(v.progress.Levels, Level{Gauge{s.Kind, s.Ref, part}, value})
}

// Running reports work that runs. It is not cut off, but its time counts if it fails.
func (v *Verdict) Running(s Subject, part string) {
	v.progress.Runs = append(v.progress.Runs, Run{s.Kind, s.Ref, part})
}

// Allow reports a wait that may show nothing for so long, such as a pod's grace period.
func (v *Verdict) Allow(d time.Duration) { v.progress.Allowance = max(v.progress.Allowance, d) }

// Discount reports an object whose going brings the end no nearer.
func (v *Verdict) Discount(s Subject) { v.progress.Discounted = append(v.progress.Discounted, s) }

// Progress returns what the rules have reported.
func (v Verdict) Progress() Progress { return v.progress }

func (v *Verdict) addProgress(other Progress) {
	v.progress.Levels = append(v.progress.Levels, other.Levels...)
	v.progress.Runs = append(v.progress.Runs, other.Runs...)
	v.progress.Discounted = append(v.progress.Discounted, other.Discounted...)
	v.Allow(other.Allowance)
}
