package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestFiveSourcesShareOneDrainAndOneReboot(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{}, VMs: []lab.VM{{Name: "db", Node: "n3"}}})
	n3, fleetLock := l.Node("n3"), freeAddress(t)
	var counter, fetches atomic.Int32
	controller := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"id": {"uuid": "uuid-n3"}, "reboot": {"counter": %d, "desiredState": true}}`, 1+counter.Load())
		fetches.Add(1)
	}))
	t.Cleanup(controller.Close)
	n3.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: controller.Certificate().Raw})))
	// With no name given, the agent finds its Node by the device's UUID.
	n3.Reconfigure(fmt.Sprintf(`{node: "", sentinelFile: reboot-required, fleetLock: {listen: %q},
  deviceConfig: {file: "", url: %q, caFile: ca.pem, interval: 1s}}`, fleetLock, controller.URL))
	n3.SetOutcome(lab.Reboot, lab.Hangs) // until each source has had its answer
	l.PauseMigrations(true)
	n3.StartAgent()
	l.Await("the agent has its name and the first counter", func() bool { return n3.Status().Node == "n3" && fetches.Load() > 1 })

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	defer stop()
	var eveState, lockCode atomic.Int32
	clients.Go(func() {
		topic := pubsub.Topic{Root: n3.Path("run"), Agent: ds.Agent, Name: ds.TopicNodeDrainStatus}
		assert.NoError(t, pubsub.Subscribe(ctx, topic, func(values map[string]ds.NodeDrainStatus, _ error) {
			eveState.Store(int32(values[ds.Key].Status))
		}))
	})
	requests, err := pubsub.NewPublisher[ds.NodeDrainRequest](pubsub.Topic{Root: n3.Path("run"), Agent: "zedagent", Name: ds.TopicNodeDrainRequest})
	require.NoError(t, err)
	defer func() { _ = requests.Close() }() // the boot has removed its folder
	require.NoError(t, requests.Publish(ds.Key, ds.NodeDrainRequest{RequestedAt: time.Now(), RequestedBy: ds.RequestedByDeviceOp, Context: "reboot"}))
	clients.Go(func() {
		code := http.StatusLocked
		for code == http.StatusLocked {
			code, _ = fetch(t, "http://"+fleetLock+"/v1/pre-reboot", `{"client_params": {"id": "zincati", "group": "default"}}`)
			lockCode.Store(int32(code))
		}
	})
	counter.Add(1)
	n3.Annotate("zedkube.io/request", "reboot: new kernel")
	n3.WriteFile("reboot-required", "")
	l.Await("all five wait", func() bool { return len(n3.Status().Requests) == 5 && eveState.Load() == int32(ds.StateDrainRetrying) })
	assert.NotEqualValues(t, http.StatusOK, lockCode.Load())

	l.PauseMigrations(false)
	l.Await("EVE and Zincati may go ahead", func() bool { return eveState.Load() == int32(ds.StateComplete) && lockCode.Load() == http.StatusOK })
	n3.SetOutcome(lab.Reboot, lab.Works)
	settled(l, n3, 1)
	l.Hold("neither the sentinel nor the counter asks again", 2*time.Second, func() bool { return n3.Status().Phase == ds.Idle })
	assert.Empty(t, n3.Object().Annotations["zedkube.io/request"])
	assert.Equal(t, []lab.Action{lab.Reboot}, n3.History().Actions)
	past := history(t, n3)
	require.Len(t, past, 1)
	assert.Len(t, past[0].Requests, 5)
}

func TestHoldsAndHooksDeferAReboot(t *testing.T) {
	var firing atomic.Pointer[string]
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if firing.Load() == nil {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {"alertname": "`+*firing.Load()+`"}}]}}`)
	}))
	t.Cleanup(prometheus.Close)
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}, Config: `
holds: {prometheus: {url: "` + prometheus.URL + `", ignore: Watchdog, interval: 1s}}
hooks:
  beforeDrain: {command: [sh, hook.sh, beforeDrain]}
  beforeAction: {command: [sh, hook.sh, beforeAction]}
  afterBoot: {command: [sh, hook.sh, afterBoot]}`})
	n3 := l.Node("n3")
	n3.WriteFile("hook.sh", `[ -e "allow.$1" ] || { echo "$1 says no" >&2; exit 1; }; echo "$1 $ZEDKUBE_NODE $ZEDKUBE_OPERATION" >>hooks`)

	n3.Annotate("zedkube.io/hold", "stocktaking")
	n3.Annotate("zedkube.io/request", "shutdown")
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonHeld, "n3").Message, "stocktaking")
	n3.Annotate("zedkube.io/request", "cancel")
	n3.AwaitPhase(ds.Idle)
	assert.Equal(t, "Withdrawn", history(t, n3)[0].Outcome)
	n3.Annotate("zedkube.io/hold", "")

	n3.OrderReboot()
	l.Await("the failed query holds", func() bool {
		return slices.ContainsFunc(n3.Status().Blockers, func(b ds.Blocker) bool {
			return b.Reason == ds.ReasonAlertsUnknown && strings.Contains(b.Message, "503")
		})
	})
	firing.Store(new("DiskFull"))
	n3.AwaitBlocker(ds.ReasonAlertFiring, "DiskFull")
	firing.Store(new("Watchdog"))
	for _, hook := range []struct {
		name     string
		cordoned bool
		boots    int
	}{{"beforeDrain", false, 0}, {"beforeAction", true, 0}, {"afterBoot", true, 1}} {
		assert.Contains(t, n3.AwaitBlocker(ds.ReasonHookFailed, hook.name).Message, "exit status 1; its output is in the agent's log on n3")
		assert.Contains(t, n3.Log(), hook.name+" says no")
		assert.Equal(t, hook.cordoned, n3.Status().Cordoned, hook.name)
		assert.Equal(t, hook.boots, n3.History().Boots, hook.name)
		n3.WriteFile("allow."+hook.name, "")
	}
	settled(l, n3, 1)
	assert.Equal(t, "beforeDrain n3 reboot\nbeforeAction n3 reboot\nafterBoot n3 reboot\n", readFile(t, n3, "hooks"))
}
