package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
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
	own := []cache.Resource{p.self}
	for _, r := range v.cfg.Rollouts {
		driver := v.kube.Driver(model.Ref{Namespace: r.Namespace, Name: r.DaemonSet}, node)
		p.drivers, own = append(p.drivers, driver), append(own, driver.Feeds()...)
	}
	p.near, p.gates = slices.Concat(own, p.near), slices.Concat(own, p.gates)
	w := &Watcher{picture: p, node: node, changed: changed}
	w.stopNear = w.run(ctx, w.near)
	return w
}

func (w *Watcher) run(ctx context.Context, feeds []cache.Resource) context.CancelFunc {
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
func (w *Watcher) Cluster() model.Cluster {
	c := w.nearState(cache.Watched, w.self, w.node)
	if w.stopWide == nil {
		return c
	}
	return w.widen(cache.Watched, c, w.storage(cache.Watched))
}

// NodeMissing reports whether the cluster is known to have no such Node.
func (w *Watcher) NodeMissing() bool {
	return w.self.State(cache.Watched).Current && len(w.self.Items(cache.Watched)) == 0
}

// Confirm reads the cluster afresh. One call runs at a time.
func (w *Watcher) Confirm(ctx context.Context, s model.Confirm) (model.Cluster, error) {
	feeds := w.gates
	if s.Scope == model.ScopeAll {
		feeds = slices.Concat(w.near, w.wide)
	}
	load(ctx, feeds)
	c := w.widen(cache.Loaded, w.nearState(cache.Loaded, w.self, w.node), w.storage(cache.Loaded))
	c.Fresh = true
	failures := gaps(cache.Loaded, feeds)
	for _, f := range feeds {
		f.Unload()
	}
	if len(failures) > 0 {
		return c, errors.New(failures[0].Resource + ": " + failures[0].Err)
	}
	return c, nil
}
