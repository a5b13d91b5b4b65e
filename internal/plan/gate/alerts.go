package gate

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// AlertsApply reports whether alerts are heeded in that state. They hold only
// the start of a drain, since a drain sets off alerts of its own.
func AlertsApply(state model.State) bool {
	return slices.Contains([]model.State{model.Waiting, model.Pausing, model.BackingOut, model.Recovering}, state)
}

// alerts is closed while Prometheus has an active alert, or has not answered.
func alerts(f Facts) verdict.Verdict {
	v := verdict.Open()
	if !f.Config.CheckAlerts || !AlertsApply(f.Op.State) {
		return v
	}
	if !f.Alerts.Known || f.Alerts.Err != "" {
		v.Block(verdict.Named(ds.KindAlert, "prometheus"), ds.ReasonAlertsUnknown,
			"the alerts are unknown: "+cmp.Or(f.Alerts.Err, "Prometheus has not answered yet"), "check holds.prometheus.url")
		return v
	}
	for _, name := range f.Alerts.Firing {
		v.Block(verdict.Named(ds.KindAlert, name), ds.ReasonAlertFiring, "the alert is active", "resolve it, or add it to holds.prometheus.ignore")
	}
	return v
}
