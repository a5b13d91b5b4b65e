package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/zedkube/zedkube/internal/feed"
	"github.com/zedkube/zedkube/internal/plan"
)

// Watcher keeps one node's picture of the cluster. Except for Do and Confirm,
// its methods are for one goroutine.
type Watcher struct {
	*picture
	node     string
	changed  func()
	running  sync.WaitGroup
	stopNear context.CancelFunc
	stopWide context.CancelFunc // nil while idle
}

// Watch starts following the node, and calls changed whenever the picture may have changed.
func (v *View) Watch(ctx context.Context, node string, changed func()) *Watcher {
	p := v.picture(node)
	p.self = v.kube.Self(node)
	own := []feed.Feed{p.self}
	for _, r := range v.cfg.Rollouts {
		driver := v.kube.Driver(plan.Ref{Namespace: r.Namespace, Name: r.DaemonSet}, node)
		p.drivers, own = append(p.drivers, driver), append(own, driver.Feeds()...)
	}
	p.near, p.gates = slices.Concat(own, p.near), slices.Concat(own, p.gates)
	w := &Watcher{picture: p, node: node, changed: changed}
	w.stopNear = w.run(ctx, w.near)
	return w
}

func (w *Watcher) run(ctx context.Context, feeds []feed.Feed) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	for _, f := range feeds {
		w.running.Go(func() { f.Run(ctx, w.changed) })
	}
	return func() {
		cancel()
		for _, f := range feeds {
			f.Reset()
		}
	}
}

// Widen starts or stops watching the whole cluster.
func (w *Watcher) Widen(ctx context.Context, on bool) {
	if on == (w.stopWide != nil) {
		return
	}
	for _, f := range slices.Concat(w.near, w.wide) {
		f.Hasten(on)
	}
	if on {
		w.stopWide = w.run(ctx, w.wide)
	} else {
		w.stopWide()
		w.stopWide = nil
	}
}

// Resync forgets all that has been watched, and reads it again.
func (w *Watcher) Resync(ctx context.Context) {
	wide := w.stopWide != nil
	w.Widen(ctx, false)
	w.stopNear()
	w.stopNear = w.run(ctx, w.near)
	w.Widen(ctx, wide)
}

// Close stops watching, and waits until that is done.
func (w *Watcher) Close() {
	if w.stopNear(); w.stopWide != nil {
		w.stopWide()
	}
	w.running.Wait()
}

// Cluster returns what the watches show.
func (w *Watcher) Cluster() plan.Cluster {
	c := w.nearState(feed.Watched, w.self, w.node)
	if w.stopWide == nil {
		return c
	}
	return w.widen(feed.Watched, c, w.storage(feed.Watched))
}

// NodeMissing reports whether the cluster is known to have no such Node.
func (w *Watcher) NodeMissing() bool {
	return w.self.State(feed.Watched).Current && len(w.self.Items(feed.Watched)) == 0
}

// Confirm reads the cluster afresh. One call runs at a time.
func (w *Watcher) Confirm(ctx context.Context, s plan.Confirm) (plan.Cluster, error) {
	feeds := w.gates
	if s.All {
		feeds = slices.Concat(w.near, w.wide)
	}
	load(ctx, feeds)
	c := w.widen(feed.Loaded, w.nearState(feed.Loaded, w.self, w.node), w.storage(feed.Loaded))
	c.Fresh = true
	failures := gaps(feed.Loaded, feeds)
	for _, f := range feeds {
		f.Unload()
	}
	if len(failures) > 0 {
		return c, errors.New(failures[0].Resource + ": " + failures[0].Err)
	}
	return c, nil
}
