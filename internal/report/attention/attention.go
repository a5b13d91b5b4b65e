// Package attention says which blockers call for a person, for alerts, notifications and the commands alike.
package attention

import (
	"slices"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// IsDeliberate reports whether a blocker with that reason is one that someone has arranged,
// and so calls for nobody.
func IsDeliberate(reason ds.Reason) bool { return slices.Contains(deliberateReasons(), reason) }

// deliberateReasons are those that the alert ZedkubeNeedsAPerson leaves out.
func deliberateReasons() []ds.Reason {
	return []ds.Reason{ds.ReasonHeld, ds.ReasonPeerInMaintenance, ds.ReasonPodMustFinish, ds.ReasonSuspended, ds.ReasonWindowClosed}
}
