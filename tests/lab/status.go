package lab

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/zedkube/zedkube/pkg/drainstatus"
)

// Status returns what the node's agent publishes, or the zero value if it has not.
func (n *Node) Status() drainstatus.DrainStatus {
	return readStatus[drainstatus.DrainStatus](n.lab, n.statusPath())
}

// EVEStatus returns the NodeDrainStatus, likewise.
func (n *Node) EVEStatus() drainstatus.NodeDrainStatus {
	return readStatus[drainstatus.NodeDrainStatus](n.lab, n.Path(pubsubFile(drainstatus.Agent, drainstatus.TopicNodeDrainStatus)))
}

func (n *Node) statusPath() string {
	return n.Path(pubsubFile(drainstatus.Agent, drainstatus.TopicDrainStatus))
}

// readStatus fails the test on a file that is half written.
func readStatus[S any](l *Lab, path string) (status S) {
	if data, err := os.ReadFile(path); err == nil {
		l.must(json.Unmarshal(data, &status))
	}
	return status
}

// AwaitPhase waits for the phase, and returns the status that showed it.
func (n *Node) AwaitPhase(phase drainstatus.Phase) (status drainstatus.DrainStatus) {
	n.lab.t.Helper()
	n.lab.Await(fmt.Sprintf("%s is in phase %s", n.Name, phase), func() bool {
		status = n.Status()
		return status.Phase == phase
	})
	return status
}

// AwaitState waits for the state in the NodeDrainStatus.
func (n *Node) AwaitState(state drainstatus.State) {
	n.lab.t.Helper()
	n.lab.Await(fmt.Sprintf("%s publishes state %d", n.Name, state), func() bool { return n.EVEStatus().Status == state })
}

// AwaitBlocker waits for a blocker with that reason on the named object. An empty name matches any.
func (n *Node) AwaitBlocker(reason drainstatus.Reason, name string) drainstatus.Blocker {
	n.lab.t.Helper()
	return n.awaitListed("blocker", reason, name, func() []drainstatus.Blocker { return n.Status().Blockers })
}

// AwaitWarning is AwaitBlocker for a warning.
func (n *Node) AwaitWarning(reason drainstatus.Reason, name string) drainstatus.Blocker {
	n.lab.t.Helper()
	return n.awaitListed("warning", reason, name, func() []drainstatus.Blocker { return n.Status().Warnings })
}

func (n *Node) awaitListed(what string, reason drainstatus.Reason, name string, list func() []drainstatus.Blocker) (found drainstatus.Blocker) {
	n.lab.t.Helper()
	n.lab.Await(fmt.Sprintf("%s has the %s %s %s", n.Name, what, reason, name), func() bool {
		for _, b := range list() {
			if b.Reason == reason && (name == "" || b.Name == name) {
				found = b
				return true
			}
		}
		return false
	})
	return found
}
