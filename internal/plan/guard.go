package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The Versions of the SetGuard step.
const (
	armed  = "armed"
	lifted = "lifted"
)

// setGuard arms or lifts the guard against local reboots. Its verdict has only warnings.
func setGuard(a rule.Actor, lift bool) rule.Verdict {
	v := rule.Open()
	if !a.Config.Guard {
		return v
	}
	var attempt model.Attempt
	wanted := armed
	if lift {
		wanted = lifted
		attempt = a.Queue.RunToSuccess(model.SetGuard{}, lifted, time.Minute)
	} else { // again and again, since a part of the guard may be removed or may die
		attempt = a.Queue.Poll(model.SetGuard{Armed: true}, armed, time.Minute)
	}
	if attempt.Failed() {
		v.Warn(rule.Named(ds.KindAction, "guard"), ds.ReasonActionFailed, "the guard is not "+wanted+": "+attempt.Err, "check the key guard, and D-Bus")
	}
	return v
}

// awaitLiftedGuard is open once a reboot would be let through.
func awaitLiftedGuard(f rule.Facts) rule.Verdict {
	attempt := f.LastAttempt(model.SetGuard{})
	if !f.Config.Guard || attempt.Version == lifted && attempt.Succeeded() {
		return rule.Open()
	}
	return rule.Working(rule.Named(ds.KindAction, "guard"), ds.ReasonActionRunning, "lifting the guard against reboots")
}
