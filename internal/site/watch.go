package site

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/model"
)

// agentsInterval is how often the agents' reports are read while an order is followed.
const agentsInterval = 5 * time.Second

// Observation is what is known of an order at one moment.
type Observation struct {
	At time.Time
	// Order and Agents are the last that could be read.
	Order  model.Order
	Agents Agents
	// Deleted is set once the order is gone.
	Deleted bool
	// Outage says why the order cannot be read now. It is empty while it can.
	Outage string
}

// Watch yields an Observation at each change of the order, and every second, until ctx ends.
// It outlasts any outage, since the API server may be on the very node that reboots. The order
// is watched and not polled, because a node's last word comes just before its power goes.
func (s *Site) Watch(ctx context.Context, target model.Order) iter.Seq[Observation] {
	return func(yield func(Observation) bool) {
		var readers sync.WaitGroup
		defer readers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		changed := make(chan struct{}, 1)
		store := s.orders.Store
		store.UseShortWatches(true)
		readers.Go(func() {
			store.Run(ctx, func() {
				select {
				case changed <- struct{}{}:
				default:
				}
			})
		})
		var latest atomic.Pointer[Agents]
		latest.Store(&s.Agents)
		readers.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if read, err := s.readAgents(ctx); err == nil { // the order's watch reports an outage
					latest.Store(&read)
				}
			}, agentsInterval)
		})

		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			case <-ticker.C:
			}
			observation := observe(store, target)
			observation.Agents = *latest.Load()
			target = observation.Order
			if more := yield(observation); !more {
				return
			}
		}
	}
}

func observe(store *cache.Store[model.Order], last model.Order) Observation {
	snapshot := cache.Watched(store)
	observation := Observation{At: time.Now(), Order: last}
	orders := store.Items(snapshot)
	i := slices.IndexFunc(orders, func(o model.Order) bool { return o.UID == last.UID })
	if i >= 0 {
		observation.Order = orders[i]
	}
	switch state := snapshot.State(store); {
	case state.Err != nil:
		observation.Outage = kube.Explain(state.Err)
	case state.NotInstalled:
		observation.Outage = order.ErrNotInstalled.Error()
	case state.Synced:
		observation.Deleted = i < 0 || observation.Order.Deleting
	}
	return observation
}
