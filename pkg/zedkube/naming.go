package zedkube

import (
	"cmp"
	"context"
	"time"

	"github.com/zedkube/zedkube/internal/cluster/kube"
)

const namingRetry = 3 * time.Second

// naming is the search for this machine's Node. It can need the device UUID
// and the API server, and either may come long after the start.
type naming struct {
	node      string
	eveDevice string
	uuid      string // the one that was last asked about
	busy      bool
	failure   string
}

// findNode looks the name up when there is none, or when the UUID may tell a better one.
func (a *agent) findNode(ctx context.Context) {
	n := &a.naming
	if name := a.view.GivenName(); name != "" {
		a.follow(ctx, name)
		return
	}
	uuid := cmp.Or(a.state.Device.UUID, n.eveDevice)
	if n.busy || a.state.Device.Pending || n.node != "" && (uuid == "" || uuid == n.uuid && !a.watcher.NodeMissing()) {
		return
	}
	var pause time.Duration
	if uuid == n.uuid && (n.node != "" || n.failure != "") {
		pause = namingRetry
	}
	n.busy, n.uuid = true, uuid
	a.steps.Go(func() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		lookup, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		name, err := a.view.NodeName(lookup, uuid)
		a.post(ctx, func() {
			if n.busy, n.failure = false, ""; err != nil {
				n.failure = kube.Explain(err)
				return
			}
			a.follow(ctx, name)
		})
	})
}

func (a *agent) follow(ctx context.Context, node string) {
	if node == a.naming.node {
		return
	}
	if a.watcher != nil {
		a.watcher.Close()
	}
	a.naming.node, a.watcher = node, a.view.Watch(ctx, node, a.notice)
	a.log.WithField("node", node).Info("watching the node")
}
