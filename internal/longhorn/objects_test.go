package longhorn_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/plan"
)

func TestVolumes(t *testing.T) {
	const users = `namespace: ns, pvcName: data, workloadsStatus: [{podStatus: Running, workloadName: db, workloadType: StatefulSet},
		{podStatus: Pending, workloadName: db, workloadType: StatefulSet}, {podStatus: Succeeded, workloadName: once, workloadType: Job}]`
	claim, a := plan.Ref{Namespace: "ns", Name: "data"}, newAPI(t)
	for name, c := range map[string]struct {
		spec, status string
		want         plan.Volume
	}{
		"no state is neither attached nor detached": {want: plan.Volume{Engine: "v1"}},
		"1.5 has one instance manager for both engines": {spec: "backendStoreDriver: v2, offlineReplicaRebuilding: enabled", status: "state: detached",
			want: plan.Volume{Engine: "v1", Detached: true}},
		"1.9 rebuilds offline":    {spec: "dataEngine: v2, offlineRebuilding: ignored", want: plan.Volume{Engine: "v2", OfflineRebuilding: "ignored"}},
		"1.12 replicates":         {spec: "dataLayout: {type: replicated}", want: plan.Volume{Engine: "v1"}},
		"1.12 shards":             {spec: "dataEngine: v2, dataLayout: {type: sharded}", want: plan.Volume{Engine: "v2", Layout: "sharded"}},
		"an engine that is newer": {spec: "dataEngine: v3", want: plan.Volume{Engine: "v3", Layout: "data engine v3"}},
		"about to attach":         {spec: "nodeID: n1", status: "state: detached", want: plan.Volume{Engine: "v1", On: []string{"n1"}}},
		"migrating": {spec: "nodeID: n1, migrationNodeID: n2", status: "state: attached, currentNodeID: n1",
			want: plan.Volume{Engine: "v1", Attached: true, On: []string{"n1", "n2"}}},
		"1.12 runs a v2 engine elsewhere": {spec: "dataEngine: v2", status: "state: attached, currentNodeID: n1, currentEngineNodeID: n3",
			want: plan.Volume{Engine: "v2", Attached: true, On: []string{"n1", "n3"}}},
		"stuck": {spec: "dataLocality: strict-local", status: `robustness: faulted, conditions: [{type: Scheduled, status: "False"}]`,
			want: plan.Volume{Engine: "v1", StrictLocal: true, Faulted: true, Unplaceable: true}},
		"standby": {status: "isStandby: true, restoreRequired: true", want: plan.Volume{Engine: "v1", Standby: true}},
		"in use": {status: "kubernetesStatus: {" + users + "}", want: plan.Volume{Engine: "v1", Claim: claim, Policy: "allow",
			Users: []plan.Workload{{Ref: plan.Ref{Namespace: "ns", Name: "db"}, Kind: "StatefulSet"}}}},
		"its pods are history": {status: "kubernetesStatus: {lastPodRefAt: x, " + users + "}", want: plan.Volume{Engine: "v1", Claim: claim, Policy: "allow"}},
		"its claim is history": {status: "kubernetesStatus: {lastPVCRefAt: x, " + users + "}", want: plan.Volume{Engine: "v1"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := objects{}.add("volumes", "{metadata: {name: v}, spec: {%s}, status: {%s}}", c.spec, c.status).
				add("v1/persistentvolumeclaims", "{metadata: {name: data, namespace: ns, annotations: {zedkube.io/last-copy: allow}}}")
			c.want.Name, c.want.Replicas = "v", []plan.Replica{}
			assert.Equal(t, []plan.Volume{c.want}, a.read(t, o).Longhorn.Volumes)
		})
	}
}

func TestReplicas(t *testing.T) {
	const (
		healthy = `active: true, healthyAt: "` + early + `"`
		at      = `currentState: running, currentReplicaAddressMap: {r: "10.0.0.2:1", source: "10.0.0.1:1"}, `
		filling = at + `replicaModeMap: {r: WO}, rebuildStatus: {"tcp://10.0.0.2:1": `
	)
	history := func(lastHealthy, lastFailed string) string {
		return fmt.Sprintf("%s, lastHealthyAt: %q, lastFailedAt: %q", healthy, lastHealthy, lastFailed)
	}
	fromN1, a := &plan.Replica{Mode: "WO", Rebuilding: true, Progress: 40, From: []string{"n1"}}, newAPI(t)
	for name, c := range map[string]struct {
		spec, engine string
		want         *plan.Replica
	}{
		"not said to be active":     {spec: `healthyAt: "` + early + `"`},
		"healthy":                   {spec: history(early, ""), want: &plan.Replica{Written: true}},
		"healthy since it failed":   {spec: history(late, early), want: &plan.Replica{Written: true}},
		"salvaged":                  {spec: history(early, late), want: &plan.Replica{Written: true, Doubtful: true}},
		"both in the same second":   {spec: history(early, early), want: &plan.Replica{Written: true, Doubtful: true}},
		"no time of last health":    {spec: history("", early), want: &plan.Replica{Written: true, Doubtful: true}},
		"a time that is not one":    {spec: history(late, "yesterday"), want: &plan.Replica{Written: true, Doubtful: true}},
		"failed":                    {spec: healthy + ", failedAt: x, rebuildRetryCount: 2", want: &plan.Replica{Written: true, Failed: true, Retries: 2}},
		"in use":                    {spec: healthy, engine: at + "replicaModeMap: {r: RW}", want: &plan.Replica{Written: true, Mode: "RW"}},
		"its engine's node is lost": {spec: healthy, engine: "currentState: unknown, replicaModeMap: {r: RW}", want: &plan.Replica{Written: true}},
		"1.5 names one source": {spec: "active: true", want: fromN1,
			engine: filling + `{isRebuilding: true, progress: 40, fromReplicaAddress: "tcp://10.0.0.1:1"}}`},
		"1.11 lists the sources": {spec: "active: true", want: fromN1,
			engine: filling + `{isRebuilding: true, progress: 40, fromReplicaAddressList: ["tcp://10.0.0.1:1"]}}`},
		"no status yet": {spec: "active: true", engine: filling + "null}", want: &plan.Replica{Mode: "WO", Rebuilding: true}},
		"complete, but not RW yet": {spec: "active: true", engine: filling + "{state: complete, progress: 100}}",
			want: &plan.Replica{Mode: "WO", Rebuilding: true, Progress: 100}},
		"a status that lingers": {spec: healthy, want: &plan.Replica{Written: true, Mode: "RW"},
			engine: at + `replicaModeMap: {r: RW}, rebuildStatus: {"tcp://10.0.0.2:1": {isRebuilding: true, progress: 99}}`},
	} {
		t.Run(name, func(t *testing.T) {
			o := objects{}.add("volumes", "{metadata: {name: v}}").add("engines", "{metadata: {name: e}, status: {%s}}", c.engine).
				add("replicas", "{metadata: {name: r}, spec: {volumeName: v, engineName: e, %s}}", c.spec).
				add("replicas", "{metadata: {name: source}, spec: {volumeName: v, nodeID: n1, active: true}}").
				add("replicas", "{metadata: {name: deleted, deletionTimestamp: %q}, spec: {volumeName: v, %s}}", late, healthy)
			want := []plan.Replica{{Name: "source", Node: "n1"}}
			if c.want != nil {
				c.want.Name = "r"
				want = append(want, *c.want)
			}
			assert.ElementsMatch(t, want, a.read(t, o).Longhorn.Volumes[0].Replicas)
		})
	}
}

func TestInstanceManagers(t *testing.T) {
	a := newAPI(t)
	for manager, want := range map[string]map[string]bool{
		"type: aio}, status: {currentState: running}":                  {"v1": true}, // 1.5
		"type: replica}, status: {currentState: running}":              {"v1": true}, // left from 1.4
		"type: engine}, status: {currentState: running}":               {},
		"type: aio, dataEngine: v2}, status: {currentState: running}":  {"v2": true},
		"type: aio, dataEngine: v1}, status: {currentState: starting}": {},
	} {
		o := objects{}.add("nodes", "{metadata: {name: n2}}").add("instancemanagers", "{metadata: {name: im}, spec: {nodeID: n2, %s}", manager)
		assert.Equal(t, plan.StorageNode{Managers: want}, a.read(t, o).Longhorn.Nodes["n2"], manager)
	}
}

func TestSettings(t *testing.T) {
	a := newAPI(t)
	for _, c := range []struct {
		name, value string
		want        plan.Longhorn
	}{
		{"current-longhorn-version", "v1.8.2", plan.Longhorn{}},
		{"current-longhorn-version", "v1.9.0", plan.Longhorn{OfflineRebuild: true}},
		{"current-longhorn-version", "v1.13.1-rc1", plan.Longhorn{OfflineRebuild: true}},
		{"current-longhorn-version", "master-head", plan.Longhorn{}},
		{"concurrent-replica-rebuild-per-node-limit", "0", plan.Longhorn{NoRebuilds: true}},
		{"concurrent-replica-rebuild-per-node-limit", "5", plan.Longhorn{}},
		{"node-drain-policy", "block-for-eviction", plan.Longhorn{EvictsAll: true}},
		{"node-drain-policy", "block-for-eviction-if-contains-last-replica", plan.Longhorn{}},
	} {
		got := a.read(t, objects{}.add("settings", "{metadata: {name: %s, namespace: lh}, value: %q}", c.name, c.value)).Longhorn
		require.Empty(t, got.Volumes)
		c.want.Installed, c.want.Namespace, c.want.Nodes, c.want.Volumes = true, "lh", got.Nodes, got.Volumes
		assert.Equal(t, c.want, got, c.value)
	}
}
