package agent

import (
	"cmp"
	"context"
	"time"
)

const namingRetry = 3 * time.Second

// naming is the search for this machine's Node. It can need the device UUID
// and the API server, and either may come long after the start.
type naming struct {
	node      string // empty until it is found
	eveDevice string // the device UUID, as EVE's agents publish it
	askedUUID string // the UUID of the last lookup
	busy      bool   // a lookup is under way
	failure   string // why the last lookup failed
}

// findNode follows the configured name, or else looks one up when that is due.
func (a *Agent) findNode(ctx context.Context) {
	if name := a.ports.Cluster.GivenName(); name != "" {
		a.follow(ctx, name)
		return
	}
	uuid := cmp.Or(a.state.Device.UUID, a.naming.eveDevice)
	if a.lookupDue(uuid) {
		a.lookUp(ctx, uuid)
	}
}

// lookupDue reports whether there is no name yet, or there may be a better one: a new
// UUID may tell it, and a host that had no name at the agent's start may have one now.
func (a *Agent) lookupDue(uuid string) bool {
	switch {
	case a.naming.busy || a.state.Device.Pending:
		return false
	case a.naming.node == "":
		return true
	case uuid != "" && uuid != a.naming.askedUUID:
		return true
	default:
		return a.watcher.NodeMissing()
	}
}

func (a *Agent) lookUp(ctx context.Context, uuid string) {
	askedBefore := a.naming.node != "" || a.naming.failure != ""
	isRetry := askedBefore && uuid == a.naming.askedUUID
	a.naming.busy = true
	a.naming.askedUUID = uuid
	cluster := a.ports.Cluster
	a.ports.Scheduler.Go(func() {
		if isRetry {
			a.ports.Scheduler.Wait(ctx, nil, namingRetry)
		}
		name, err := cluster.NodeName(ctx, uuid)
		a.inbox.post(func() {
			a.naming.busy = false
			if err != nil {
				a.naming.failure = err.Error()
				return
			}
			a.naming.failure = ""
			a.follow(ctx, name)
		})
	})
}
