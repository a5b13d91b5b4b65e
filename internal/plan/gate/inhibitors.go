package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// inhibitors spares the node a drain for an action that would be refused.
func inhibitors(f Facts) rule.Verdict {
	return Inhibitors(f, f.Op.Kind, "let it finish, or end it")
}

// Inhibitors is closed while another program's lock would make logind refuse the operation's action.
//
// A logind that cannot be asked gives only a warning. Nothing is at risk, since logind still
// refuses, and the failed action backs out; and a host without D-Bus must be able to reboot.
func Inhibitors(f Facts, operation ds.Operation, remedy string) rule.Verdict {
	v := rule.Open()
	if !slices.Contains(f.Config.Inhibitable, operation) {
		return v
	}
	logind := rule.Named(ds.KindInhibitor, "logind")
	switch {
	case !f.Inhibitors.Known:
		v.Unknown(logind, ds.ReasonReading, "asking whether a program inhibits shutdowns", "wait for the answer")
	case f.Inhibitors.Err != "":
		v.Warn(logind, ds.ReasonInhibitorsUnknown, "an inhibitor could refuse the action unseen: "+f.Inhibitors.Err, "check D-Bus, and guard.busAddress")
	}
	for _, lock := range f.Inhibitors.Blocking {
		v.Block(rule.Named(ds.KindInhibitor, lock.Who), ds.ReasonInhibited,
			fmt.Sprintf("process %d inhibits shutdowns, so systemd would refuse the %s: %s", lock.PID, operation, lock.Why),
			remedy+"; systemd-inhibit --list shows it")
	}
	return v
}
