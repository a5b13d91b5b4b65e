package zedkube

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/report/notify"
)

// notifications sends through the services that are configured now, in the site's name.
type notifications struct {
	delivery task[[]string] // its settings are the URLs

	mu       sync.Mutex // guards the fields below
	site     string
	notifier *notify.Notifier
}

// configure keeps the running notifier, with its queues, if the new one has the same URLs. Calls must not overlap.
func (n *notifications) configure(ctx context.Context, tasks *errgroup.Group, site string, notifier *notify.Notifier) {
	n.mu.Lock()
	n.site = site
	if !slices.Equal(n.notifier.URLs(), notifier.URLs()) {
		n.notifier = notifier
	}
	n.mu.Unlock()
	n.deliver(ctx, tasks)
}

// deliver runs the current notifier until ctx ends, and lets the one before it send what it has left.
func (n *notifications) deliver(ctx context.Context, tasks *errgroup.Group) {
	current := n.notifier // only configure writes it
	n.delivery.ensure(ctx, tasks, current.URLs(), func(ctx context.Context) error {
		current.Run(ctx)
		return nil
	})
}

// send never blocks.
func (n *notifications) send(title, body string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.site != "" {
		title = "[" + n.site + "] " + title
	}
	n.notifier.Send(title, body)
}
