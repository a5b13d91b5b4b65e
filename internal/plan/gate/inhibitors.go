package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// inhibitors is closed while another program's lock would make logind refuse the action, after a drain for nothing.
//
// A logind that cannot be asked gives only a warning. Nothing is at risk, since logind still
// refuses, and the failed action backs out; and a host without D-Bus must be able to reboot.
func inhibitors(f Facts) verdict.Verdict {
	v := verdict.Open()
	if !slices.Contains(f.Config.Inhibitable, f.Op.Kind) {
		return v
	}
	logind := verdict.Named(ds.KindInhibitor, "logind")
	switch {
	case !f.Inhibitors.Known:
		v.Unknown(logind, ds.ReasonReading, "asking whether a program inhibits shutdowns", "wait for the answer")
	case f.Inhibitors.Err != "":
		v.Warn(logind, ds.ReasonInhibitorsUnknown, "an inhibitor could refuse the action unseen: "+f.Inhibitors.Err, "check D-Bus, and guard.busAddress")
	}
	for _, lock := range f.Inhibitors.Blocking {
		v.Block(verdict.Named(ds.KindInhibitor, lock.Who), ds.ReasonInhibited,
			fmt.Sprintf("process %d inhibits shutdowns, so systemd would refuse the %s: %s", lock.PID, f.Op.Kind, lock.Why),
			"let it finish, or end it; systemd-inhibit --list shows it")
	}
	return v
}
