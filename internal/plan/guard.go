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

// setGuard makes the guard against local reboots follow the state. Its verdict has only warnings.
func (m *machine) setGuard() rule.Verdict {
	v := rule.Open()
	if !m.in.Config.Guard {
		return v
	}
	var attempt model.Attempt
	wanted := armed
	if m.traits().drainIsOver || m.update().State == model.UpdateRebooting {
		wanted = lifted
		attempt = m.common.RunToSuccess(model.SetGuard{}, lifted, time.Minute)
	} else { // again and again, since a part of the guard may be removed or may die
		attempt = m.common.Poll(model.SetGuard{Armed: true}, armed, time.Minute)
	}
	if attempt.Failed() {
		v.Warn(rule.Named(ds.KindAction, "guard"), ds.ReasonActionFailed, "the guard is not "+wanted+": "+attempt.Err, "check the key guard, and D-Bus")
	}
	return v
}

// awaitLiftedGuard is open once a reboot would be let through.
func (m *machine) awaitLiftedGuard() rule.Verdict {
	attempt := m.lastAttempt(model.SetGuard{})
	if !m.in.Config.Guard || attempt.Version == lifted && attempt.Succeeded() {
		return rule.Open()
	}
	return rule.Working(rule.Named(ds.KindAction, "guard"), ds.ReasonActionRunning, "lifting the guard against reboots")
}
