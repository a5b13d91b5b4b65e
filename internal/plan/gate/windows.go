package gate

import (
	"time"

	"github.com/zedkube/zedkube/internal/config/window"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// wallClockCheck is how often a wait for the wall clock looks whether it has jumped.
const wallClockCheck = time.Minute

// windows is closed outside the maintenance windows.
func windows(f Facts) rule.Verdict {
	v := rule.Open()
	if len(f.Config.Windows) == 0 || f.Demand.Overrides.SkipWindow {
		return v
	}
	subject := rule.Named(ds.KindWindow, "windows")
	now := f.Clock.Now()
	f.Clock.WakeIn(wallClockCheck)
	if !now.ClockIsSet() {
		v.Block(subject, ds.ReasonClockNotSet, "the clock says "+phrase.Time(now.Wall), "set the clock, or ask with --skip-window")
		return v
	}
	open, nextChange := window.Open(f.Config.Windows, now.Wall)
	if !nextChange.IsZero() {
		f.Clock.WakeIn(nextChange.Sub(now.Wall))
	}
	if !open {
		v.Block(subject, ds.ReasonWindowClosed, "the next maintenance window opens "+window.Format(nextChange), "wait, or ask with --skip-window")
	}
	return v
}
