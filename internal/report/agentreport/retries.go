package agentreport

import (
	"slices"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// withRetries adds what zedkube retry needs, to say what it will do and to see how that ends.
func (r Report) withRetries(status ds.DrainStatus) Report {
	r.Retries = slices.Clone(first(status.Retries, maxRequests))
	r.Update = ""
	r.UpdateTo = ""
	if status.OS != nil {
		r.Update = status.OS.State
		r.UpdateTo = status.OS.Wanted
	}
	return r
}
