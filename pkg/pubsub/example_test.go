package pubsub_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

// A requester asks for a drain, and acts once it is complete.
func Example() {
	root, stop := startAgent() // on a node, root is "/run"
	defer stop()

	requests, err := pubsub.NewPublisher[ds.NodeDrainRequest](
		pubsub.Topic{Root: root, Agent: "updater", Name: ds.TopicNodeDrainRequest})
	check(err)
	defer func() { check(requests.Close()) }()
	check(requests.Publish(ds.Key, ds.NodeDrainRequest{
		RequestedAt: time.Now(), RequestedBy: ds.RequestedByDeviceOp, Context: "reboot",
	}))

	ctx, done := context.WithCancel(context.Background())
	defer done()
	statuses := pubsub.Topic{Root: root, Agent: ds.Agent, Name: ds.TopicNodeDrainStatus}
	check(pubsub.Subscribe(ctx, statuses, func(values map[string]ds.NodeDrainStatus, err error) {
		status := values[ds.Key]
		if err != nil || status.RequestedBy != ds.RequestedByDeviceOp {
			return // zedkube is away, or has not taken the request up
		}
		switch status.Status {
		case ds.StateComplete:
			fmt.Println("drained; safe to reboot")
			done()
		case ds.StateFailedCordon, ds.StateFailedDrain:
			fmt.Println("the drain failed")
			check(requests.Unpublish(ds.Key))
			done()
		}
	}))
	// Output: drained; safe to reboot
}

// A request is a file until it is withdrawn.
func ExamplePublisher_Unpublish() {
	root, err := os.MkdirTemp("", "run")
	check(err)
	defer func() { check(os.RemoveAll(root)) }()

	requests, err := pubsub.NewPublisher[ds.NodeDrainRequest](
		pubsub.Topic{Root: root, Agent: "updater", Name: ds.TopicNodeDrainRequest})
	check(err)
	defer func() { check(requests.Close()) }()
	check(requests.Publish(ds.Key, ds.NodeDrainRequest{
		RequestedAt: time.Date(2026, 1, 31, 22, 0, 0, 0, time.UTC), RequestedBy: ds.RequestedByUpdate, Context: "v2",
	}))
	file := root + "/updater/NodeDrainRequest/global.json"
	data, err := os.ReadFile(file)
	check(err)
	fmt.Println(string(data))

	check(requests.Unpublish(ds.Key))
	_, err = os.Stat(file)
	fmt.Println("withdrawn:", os.IsNotExist(err))
	// Output:
	// {"RequestedAt":"2026-01-31T22:00:00Z","RequestedBy":3,"Context":"v2"}
	// withdrawn: true
}

// startAgent stands in for zedkube on a node that has nothing to drain.
func startAgent() (root string, stop func()) {
	root, err := os.MkdirTemp("", "run")
	check(err)
	statuses, err := pubsub.NewPublisher[ds.NodeDrainStatus](
		pubsub.Topic{Root: root, Agent: ds.Agent, Name: ds.TopicNodeDrainStatus})
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		requests := pubsub.Topic{Root: root, Agent: "updater", Name: ds.TopicNodeDrainRequest}
		ended <- pubsub.Subscribe(ctx, requests, func(values map[string]ds.NodeDrainRequest, err error) {
			if request, ok := values[ds.Key]; ok && err == nil {
				for _, state := range []ds.State{ds.StateRequested, ds.StateDrainRetrying, ds.StateComplete} {
					check(statuses.Publish(ds.Key, ds.NodeDrainStatus{Status: state, RequestedBy: request.RequestedBy}))
				}
			}
		})
	}()
	return root, func() {
		cancel()
		check(<-ended)
		check(statuses.Close())
		check(os.RemoveAll(root))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
