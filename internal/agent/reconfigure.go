package agent

import (
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Reconfiguration is a new configuration, with the ports that are made from it.
type Reconfiguration struct {
	Config  model.Config
	About   model.Report
	Host    Host
	Cluster Cluster            // nil to keep the watches as they are
	Alerts  Feed[model.Alerts] // nil to keep the last answer
}

// Reconfigure applies from the next decision on. Steps that are under way end as they began.
func (a *Agent) Reconfigure(next Reconfiguration) {
	a.inbox.post(func() {
		a.state.Config = next.Config
		a.state.About = next.About
		a.ports.Host = next.Host
		if next.Alerts != nil {
			a.ports.Alerts = next.Alerts
			a.alerts.forget()
		}
		if next.Cluster != nil {
			a.ports.Cluster = next.Cluster
			a.watchesOutdated = true
		}
	})
}

// SetConfigWarnings replaces what the status says about the configuration file.
func (a *Agent) SetConfigWarnings(warnings []ds.Blocker) {
	a.inbox.post(func() { a.state.ConfigWarnings = warnings })
}
