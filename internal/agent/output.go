package agent

import (
	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/model"
)

// withoutOutput moves what a failed command has printed to the log. It may hold
// a secret, and whatever the plan sees can reach the cluster.
func (r stepRun) withoutOutput(result model.Result) model.Result {
	if result.LastLines != "" {
		r.log.WithField("output", result.LastLines).Warn("a command has failed")
		result.Err += "; its output is in the agent's log on " + r.node
		result.LastLines = ""
	}
	return result
}

// Log is the agent's log, for what a source must keep on this host.
func (a *Agent) Log() logrus.FieldLogger { return a.log }
