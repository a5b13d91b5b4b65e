package kubevirt

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/model"
)

func TestSteps(t *testing.T) {
	const (
		base      = " /apis/kubevirt.io/v1/namespaces/ns/"
		migration = "apiVersion: kubevirt.io/v1, kind: VirtualMachineInstanceMigration, status: {}"
	)
	ctx, vm, m := t.Context(), model.Ref{Namespace: "ns", Name: "vm"}, model.Ref{Namespace: "ns", Name: "m"}
	for name, c := range map[string]struct {
		step          func(*KubeVirt) error
		request, body string
		done          string // the refusal that means it has been done already
	}{
		"migrate": {func(k *KubeVirt) error {
			return k.Migrate(ctx, "n1", model.Migrate{Ref: m, VMIName: "vm", Patience: 20 * time.Second})
		},
			"POST" + base + "virtualmachineinstancemigrations",
			`{metadata: {name: m, annotations: {zedkube.io/drained-node: n1, kubevirt.io/migrationUnschedulablePodTimeoutSeconds: "20"}},
			spec: {vmiName: vm}, ` + migration + `}`, "AlreadyExists"},
		"migrate to a preferred node": {func(k *KubeVirt) error {
			return k.Migrate(ctx, "n1", model.Migrate{Ref: m, VMIName: "vm", Hostname: "n2", Patience: 10 * time.Second})
		},
			"POST" + base + "virtualmachineinstancemigrations",
			`{metadata: {name: m, annotations: {zedkube.io/drained-node: n1, kubevirt.io/migrationUnschedulablePodTimeoutSeconds: "10"}},
			spec: {vmiName: vm, addedNodeSelector: {kubernetes.io/hostname: n2}}, ` + migration + `}`, "AlreadyExists"},
		"delete a migration": {func(k *KubeVirt) error { return k.DeleteMigration(ctx, model.DeleteMigration{Ref: m}) },
			"DELETE" + base + "virtualmachineinstancemigrations/m", `{apiVersion: kubevirt.io/v1, kind: DeleteOptions}`, "NotFound"},
		"halt": {func(k *KubeVirt) error {
			return k.SetRunStrategy(ctx, "7", model.SetRunStrategy{Ref: vm, RunStrategy: "Halted", Mark: &model.StopMark{Node: "n1", RunStrategy: "Manual"}})
		}, "PATCH" + base + "virtualmachines/vm",
			`{metadata: {resourceVersion: "7", annotations: {zedkube.io/stopped: '{"node":"n1","runStrategy":"Manual"}'}}, spec: {runStrategy: Halted}}`, ""},
		"halt through spec.running": {func(k *KubeVirt) error {
			return k.SetRunStrategy(ctx, "7", model.SetRunStrategy{Ref: vm, RunStrategy: "Halted", UsesRunning: true})
		}, "PATCH" + base + "virtualmachines/vm", `{metadata: {resourceVersion: "7", annotations: {zedkube.io/stopped: null}}, spec: {running: false}}`, ""},
		"start through spec.running": {func(k *KubeVirt) error {
			return k.SetRunStrategy(ctx, "7", model.SetRunStrategy{Ref: vm, RunStrategy: "Always", UsesRunning: true})
		}, "PATCH" + base + "virtualmachines/vm", `{metadata: {resourceVersion: "7", annotations: {zedkube.io/stopped: null}}, spec: {running: true}}`, ""},
		"add a hostname": {func(k *KubeVirt) error {
			return k.SetRunStrategy(ctx, "7", model.SetRunStrategy{Ref: vm, RunStrategy: "Halted", Hostname: new("h")})
		}, "PATCH" + base + "virtualmachines/vm", `{metadata: {resourceVersion: "7", annotations: {zedkube.io/stopped: null}},
			spec: {runStrategy: Halted, template: {spec: {nodeSelector: {kubernetes.io/hostname: h}}}}}`, ""},
		"remove the hostname": {func(k *KubeVirt) error {
			return k.SetRunStrategy(ctx, "7", model.SetRunStrategy{Ref: vm, RunStrategy: "Always", UsesRunning: true, Hostname: new("")})
		}, "PATCH" + base + "virtualmachines/vm", `{metadata: {resourceVersion: "7", annotations: {zedkube.io/stopped: null}},
			spec: {running: true, template: {spec: {nodeSelector: {kubernetes.io/hostname: null}}}}}`, ""},
		"try a creation": {func(k *KubeVirt) error {
			return k.DryRunCreateVMI(ctx, model.DryRunCreateVMI{Ref: vm, Manifest: []byte(`{"spec": {}}`)})
		},
			"POST" + base + "virtualmachineinstances?dryRun=All", `{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {}, spec: {}}`, "AlreadyExists"},
		"cancel an evacuation": {func(k *KubeVirt) error { return k.CancelEvacuation(ctx, "n1", model.CancelEvacuation{Ref: vm}) },
			"PUT /apis/subresources.kubevirt.io/v1/namespaces/ns/virtualmachineinstances/vm/evacuate/cancel", `{evacuationNodeName: n1}`, ""},
		"delete that very VMI": {func(k *KubeVirt) error { return k.DeleteVMI(ctx, model.DeleteVMI{Ref: vm, UID: "u"}) },
			"DELETE" + base + "virtualmachineinstances/vm", `{apiVersion: kubevirt.io/v1, kind: DeleteOptions, preconditions: {uid: u}}`, "NotFound"},
	} {
		t.Run(name, func(t *testing.T) {
			sent, err := send(t, http.StatusOK, "", c.step)
			require.NoError(t, err)
			assert.Equal(t, c.request, sent.request)
			assert.JSONEq(t, toJSON(t, c.body), sent.body)

			for reason, status := range map[string]int{"AlreadyExists": http.StatusConflict, "NotFound": http.StatusNotFound, "BadRequest": http.StatusBadRequest} {
				_, err = send(t, status, reason, c.step)
				assert.Equal(t, reason == c.done, err == nil, "%s: %v", reason, err)
			}
		})
	}
}

func TestAnOwnerlessInstanceIsMadeAgainAsItWas(t *testing.T) {
	// serviceAccountName and containerPath are newer than our types.
	const spec = `spec: {serviceAccountName: sa, volumes: [{name: token, containerPath: {path: /token}}]}`
	vm := read(t, objects{vmiResource: `{` + spec + `, status: {phase: Running, nodeName: n1},
		metadata: {name: vm, namespace: ns, uid: u, resourceVersion: "7", finalizers: [foregroundDeleteVirtualMachine],
			labels: {app: db, kubevirt.io/nodeName: n1, kubevirt.io/migrationTargetNodeName: n1},
			annotations: {note: kept, kubevirt.io/latest-observed-api-version: v1}}}`}, nil, nil).VMIs[0]
	create := func(k *KubeVirt) error {
		return k.CreateVMI(t.Context(), model.CreateVMI{Ref: vm.Ref, Manifest: vm.Manifest})
	}

	sent, err := send(t, http.StatusCreated, "", create)
	require.NoError(t, err)
	assert.Equal(t, "POST /apis/kubevirt.io/v1/namespaces/ns/virtualmachineinstances", sent.request)
	assert.JSONEq(t, toJSON(t, `{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, `+spec+`,
		metadata: {name: vm, namespace: ns, labels: {app: db}, annotations: {note: kept}}}`), sent.body)

	sent, err = send(t, http.StatusCreated, "", func(k *KubeVirt) error {
		return k.CreateVMI(t.Context(), model.CreateVMI{Ref: vm.Ref, Manifest: []byte(`{"spec": {"newer": 1, "nodeSelector": {"rack": "a"}}}`), Hostname: "h"})
	})
	require.NoError(t, err)
	assert.Contains(t, sent.body, `"spec":{"newer":1,"nodeSelector":{"kubernetes.io/hostname":"h","rack":"a"}}`)
}

func TestWhatKeepsAnInstanceFromBeingCreated(t *testing.T) {
	const refusal = `{apiVersion: v1, kind: Status, status: Failure, code: %d, reason: %s, details: {kind: %s}}`
	for name, c := range map[string]struct {
		code                int
		reason, kind, phase string
		deletes, notFound   bool
	}{
		"one of its name runs":         {code: http.StatusConflict, reason: "AlreadyExists", phase: "Running"},
		"one of its name has finished": {code: http.StatusConflict, reason: "AlreadyExists", phase: "Failed", deletes: true},
		"its namespace is gone":        {code: http.StatusNotFound, reason: "NotFound", kind: "namespaces", notFound: true},
		"VMIs are not served just now": {code: http.StatusNotFound, reason: "NotFound"},
	} {
		t.Run(name, func(t *testing.T) {
			var deleted atomic.Bool
			k := connect(t, func(w http.ResponseWriter, r *http.Request) {
				answer := `{items: [{metadata: {name: vm, uid: u}, status: {phase: ` + c.phase + `}}]}`
				switch r.Method {
				case http.MethodPost:
					w.WriteHeader(c.code)
					answer = fmt.Sprintf(refusal, c.code, c.reason, c.kind)
				case http.MethodDelete:
					deleted.Store(true)
				}
				_, _ = io.WriteString(w, toJSON(t, answer))
			})
			err := k.CreateVMI(t.Context(), model.CreateVMI{Ref: model.Ref{Namespace: "ns", Name: "vm"}, Manifest: []byte(`{"spec": {}}`)})
			require.Error(t, err)
			assert.Equal(t, c.deletes, deleted.Load())
			assert.Equal(t, c.notFound, apierrors.IsNotFound(err))
		})
	}
}
