package gate

import (
	"cmp"

	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// alerts is closed while Prometheus has an active alert, or has not answered.
// No answer counts as an alert, and not as unknown, so that it stops drain.timeout as one does.
func alerts(f Facts) rule.Verdict {
	v := rule.Open()
	if !f.Config.CheckAlerts || !f.HeedAlerts {
		return v
	}
	if !f.Alerts.Known || f.Alerts.Err != "" {
		v.Block(rule.Named(ds.KindAlert, "prometheus"), ds.ReasonAlertsUnknown,
			"the alerts are unknown: "+cmp.Or(f.Alerts.Err, "Prometheus has not answered yet"), "check holds.prometheus.url")
		return v
	}
	for _, name := range f.Alerts.Firing {
		v.Block(rule.Named(ds.KindAlert, name), ds.ReasonAlertFiring, "the alert is active", "resolve it, or add it to holds.prometheus.ignore")
	}
	return v
}
