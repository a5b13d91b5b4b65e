package longhorn_test

import (
	"fmt"
	"slices"
	"strings"
)

const (
	early = "2026-01-01T00:00:00Z"
	late  = "2026-01-02T00:00:00Z"
)

// layout is one volume on three nodes, of which n1 is cordoned and about to go.
// testdata/layouts.txt explains the words.
type layout struct {
	attached bool // to n3
	wanted   int
	places   [3]place
}

// place is a node's replica, and what is wrong with the node.
type place struct{ replica, fault string }

func (l layout) has(replicas ...string) bool {
	return slices.ContainsFunc(l.places[:], func(p place) bool { return slices.Contains(replicas, p.replica) })
}

// objects returns the layout as that version of Longhorn writes it.
func (l layout) objects(version string) objects {
	engineField, managerField := "dataEngine: v1", "dataEngine: v1"
	if strings.HasPrefix(version, "v1.5.") {
		engineField, managerField = "backendStoreDriver: v1", ""
	}
	o := objects{}
	o.add("settings", `{metadata: {name: current-longhorn-version, namespace: lh}, value: %s}`, version)
	o.add("v1/pods", `{metadata: {name: im-n1, namespace: lh, uid: im-n1, labels: {longhorn.io/component: instance-manager}},
		spec: {nodeName: n1, containers: [{name: im, image: im}]}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`)
	o.add("v1/poddisruptionbudgets", `{metadata: {name: im-n1, namespace: lh},
		spec: {selector: {matchLabels: {longhorn.io/component: instance-manager}}}, status: {currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}}`)

	var addresses, modes []string
	for i, p := range l.places {
		node := fmt.Sprint("n", i+1)
		p.addNode(o, node, managerField)
		if p.replica == "-" {
			continue
		}
		state := "stopped"
		if mode := map[string]string{"good": "RW", "salvaged": "RW", "empty": "WO"}[p.replica]; l.attached && mode != "" {
			state = "running"
			addresses = append(addresses, fmt.Sprintf(`r-%s: "127.0.0.%d:10000"`, node, i+1))
			modes = append(modes, fmt.Sprintf("r-%s: %s", node, mode))
		}
		o.add("replicas", `{metadata: {name: r-%[1]s, namespace: lh, labels: {longhornvolume: v, longhornnode: %[1]s}},
			spec: {volumeName: v, volumeSize: "1073741824", engineName: e, nodeID: %[1]s, diskID: d-%[1]s, desireState: %[2]s, %[3]s, %[4]s},
			status: {currentState: %[2]s}}`, node, state, p.history(), engineField)
	}

	on, state, engineState, robustness := "", "detached", "stopped", "unknown"
	switch {
	case l.attached && strings.Count(fmt.Sprint(modes), "RW") < l.wanted:
		on, state, engineState, robustness = "n3", "attached", "running", "degraded"
	case l.attached:
		on, state, engineState, robustness = "n3", "attached", "running", "healthy"
	case l.has("failed", "spent") && !l.has("good", "salvaged"):
		robustness = "faulted"
	}
	o.add("volumes", `{metadata: {name: v, namespace: lh}, spec: {numberOfReplicas: %d, size: "1073741824", nodeID: %[2]q, %s},
		status: {state: %s, robustness: %s, currentNodeID: %[2]q, lastDegradedAt: %[6]q}}`, l.wanted, on, engineField, state, robustness, late)
	return o.add("engines", `{metadata: {name: e, namespace: lh, labels: {longhornvolume: v}},
		spec: {volumeName: v, nodeID: %q, active: true, replicaAddressMap: {%[2]s}, %s},
		status: {currentState: %s, currentSize: "1073741824", currentReplicaAddressMap: {%[2]s}, replicaModeMap: {%[5]s}}}`,
		on, strings.Join(addresses, ", "), engineField, engineState, strings.Join(modes, ", "))
}

func (p place) history() string {
	healthy := fmt.Sprintf("healthyAt: %q, lastHealthyAt: %[1]q", early)
	failed := fmt.Sprintf("active: true, %s, failedAt: %q, lastFailedAt: %[2]q", healthy, late)
	return map[string]string{
		"good":     "active: true, " + healthy,
		"clone":    "active: false, " + healthy,
		"salvaged": fmt.Sprintf("active: true, %s, lastFailedAt: %q", healthy, late),
		"failed":   failed,
		"spent":    failed + ", rebuildRetryCount: 5",
		"empty":    "active: true",
	}[p.replica]
}

func (p place) addNode(o objects, node, managerField string) {
	unless := func(faults ...string) string {
		return map[bool]string{true: "False", false: "True"}[slices.Contains(faults, p.fault)]
	}
	if node == "n1" {
		p.fault = "cordoned"
	}
	available, manager := 100<<30, "running"
	switch p.fault {
	case "full":
		available = 0
	case "down":
		manager = "unknown"
	case "nomanager":
		manager = "error"
	}
	o.add("v1/nodes", `{metadata: {name: %s, uid: %[1]s}, spec: {unschedulable: %t},
		status: {nodeInfo: {bootID: boot-%[1]s}, conditions: [{type: Ready, status: %[3]q}]}}`,
		node, p.fault == "cordoned", unless("down"))
	o.add("nodes", `{metadata: {name: %s, namespace: lh},
		spec: {name: %[1]s, allowScheduling: %t, disks: {disk: {diskType: filesystem, allowScheduling: true}}},
		status: {conditions: [{type: Ready, status: %q}, {type: Schedulable, status: %q}],
			diskStatus: {disk: {diskUUID: d-%[1]s, diskType: filesystem, storageMaximum: 107374182400, storageAvailable: %[5]d,
				conditions: [{type: Ready, status: %q}, {type: Schedulable, status: %q}]}}}}`,
		node, p.fault != "closed", unless("down"), unless("cordoned"), available, unless("down", "baddisk"), unless("down", "baddisk", "full"))
	o.add("instancemanagers", `{metadata: {name: im-%s, namespace: lh}, spec: {nodeID: %[1]s, type: aio, %s}, status: {currentState: %s}}`,
		node, managerField, manager)
}
