package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/tests/lab"
)

// kubectl runs a command that must succeed, and returns its output.
func kubectl(t *testing.T, l *lab.Lab, args ...string) string {
	t.Helper()
	result := l.Node("n1").Kubectl(args...)
	require.Zero(t, result.ExitCode, "kubectl %v: %s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// installOrders applies the CRD, and returns an administrator's client for it.
func installOrders(t *testing.T, l *lab.Lab) *order.Orders {
	orders, err := order.New(kube.NewConnection(l.Node("n1").Path("admin.kubeconfig")))
	require.NoError(t, err)
	require.NoError(t, orders.ApplyCRD(t.Context()))
	kubectl(t, l, "wait", "--for=condition=Established", "crd/nodeoperations.zedkube.io")
	return orders
}

// applyOrder applies a NodeOperation as Flux does.
func applyOrder(l *lab.Lab, name, spec string) lab.Result {
	n := l.Node("n1")
	n.WriteFile("order.yaml", fmt.Sprintf("{apiVersion: zedkube.io/v1alpha1, kind: NodeOperation, metadata: {name: %s}, spec: {%s}}", name, spec))
	return n.Kubectl("apply", "--server-side", "-f", n.Path("order.yaml"))
}

func TestTheAPIServerValidatesNodeOperations(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{}})
	installOrders(t, l)
	for spec, want := range map[string]string{
		`operation: reinstall, nodes: [n1]`:                  "Unsupported value",
		`operation: reboot`:                                  "set either nodes or selector",
		`operation: reboot, nodes: [n1], selector: {}`:       "set either nodes or selector",
		`operation: reboot, nodes: []`:                       "at least 1",
		`operation: reboot, selector: {rack: a}`:             "not declared in schema",
		`operation: update, selector: {}`:                    "an update needs a version",
		`operation: update, selector: {}, version: "2 "`:     "spec.version",
		`operation: update, selector: {}, version: "-rf"`:    "spec.version",
		`operation: update, selector: {}, version: "../2"`:   "spec.version",
		`operation: reboot, selector: {}, version: "2"`:      "only an update takes a version",
		`operation: reboot, selector: {}, deadline: 5m`:      "only a shutdown takes a deadline",
		`operation: shutdown, selector: {}, deadline: 0s`:    "at least a second",
		`operation: shutdown, selector: {}, deadline: 5 min`: "at least a second",

		`operation: reboot, selector: {matchExpressions: [{key: rack, operator: In}]}`: "In or NotIn with values",
	} {
		assert.Contains(t, applyOrder(l, "bad", spec).Stderr, want, spec)
	}

	const spec = `operation: shutdown, selector: {matchLabels: {rack: a}}, deadline: 1m30s`
	for _, accepted := range []string{spec, spec, spec + ", suspend: true", spec} {
		result := applyOrder(l, "good", accepted)
		require.Zero(t, result.ExitCode, result.Stderr)
	}
	for changed, field := range map[string]string{
		`operation: reboot, selector: {matchLabels: {rack: a}}`:                 "operation",
		`operation: shutdown, selector: {}, deadline: 1m30s`:                    "selector",
		`operation: shutdown, nodes: [n1], deadline: 1m30s`:                     "nodes",
		`operation: shutdown, selector: {matchLabels: {rack: a}}`:               "deadline",
		`operation: shutdown, selector: {matchLabels: {rack: a}}, deadline: 5m`: "deadline",
		`operation: update, selector: {matchLabels: {rack: a}}, version: "2"`:   "version",

		spec + ", reason: storm":              "reason",
		spec + ", overrides: {stopVMs: true}": "overrides",
	} {
		assert.Contains(t, applyOrder(l, "good", changed).Stderr, field+" cannot be changed", changed)
	}
}

func TestANodeOperationTakesNoSecret(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{}})
	installOrders(t, l)
	update := func(address string) string {
		return fmt.Sprintf(`operation: update, selector: {}, version: "1:2.3~rc1", image: {url: %q, sha256: "%064d"}`, address, 0)
	}
	for _, address := range []string{"https://me:SECRET@host/2", "https://host/2?token=SECRET"} {
		refusal := applyOrder(l, "bad", update(address)).Stderr
		assert.Contains(t, refusal, "credentialsFile")
		assert.NotContains(t, refusal, "SECRET")
	}
	result := applyOrder(l, "good", update("https://host/2?raw=true"))
	require.Zero(t, result.ExitCode, result.Stderr)

	// An order that was stored before the rule can still be suspended, and get its result.
	kubectl(t, l, "patch", "crd/nodeoperations.zedkube.io", "--type=json", "-p",
		`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/x-kubernetes-validations"}]`)
	l.Await("the rule is gone", func() bool { return applyOrder(l, "old", update("https://me:SECRET@host/2")).ExitCode == 0 })
	installOrders(t, l)
	tries := 0
	l.Await("the rule is back", func() bool {
		tries++
		return applyOrder(l, fmt.Sprint("new", tries), update("https://me:SECRET@host/2")).ExitCode != 0
	})
	kubectl(t, l, "patch", "nodeop/old", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	kubectl(t, l, "patch", "nodeop/old", "--type=merge", "--subresource=status", "-p", `{"status": {"state": "Failed"}}`)
}

func TestANodeOperationsStatusReadsBackAndServesKubectlWait(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{}})
	orders := installOrders(t, l)
	state, err := orders.CheckCRD(t.Context())
	require.NoError(t, err)
	assert.Equal(t, order.CRDCurrent, state)

	request := model.Request{Kind: model.KindUpdate, Params: model.Params{Detail: "a fix", Version: "2.0"}}
	created, err := orders.Create(t.Context(), "roll", request, []string{"n1", "n2"})
	require.NoError(t, err)
	assert.Equal(t, request, created.Request)
	assert.Zero(t, created.Status)
	assert.True(t, created.Prunable)
	again, err := orders.Create(t.Context(), "roll", request, []string{"n1", "n2"})
	require.NoError(t, err)
	assert.Equal(t, created, again)
	// kstatus takes an object without an observedGeneration to be ready.
	assert.Equal(t, "-1", kubectl(t, l, "get", "nodeop", "roll", "-o", "jsonpath={.status.observedGeneration}"))
	assert.Regexp(t, `roll +update +Pending .* no agent has taken it up`, kubectl(t, l, "get", "nodeop"))

	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	current := created
	for state, condition := range map[model.OrderState]string{model.OrderRunning: "Reconciling", model.OrderHalted: "Stalled", model.OrderSucceeded: "Ready"} {
		status := model.OrderStatus{ObservedGeneration: 1, State: state, Message: "<one> & two", Entries: []model.OrderEntry{
			{Node: "n1", State: state, Message: "VM db cannot move", NeedsPerson: true, StartedAt: at, EndedAt: at},
			{Node: "n2", State: model.OrderPending},
		}}
		write := model.SetOrderStatus{Name: "roll", UID: created.UID, Status: status}
		require.NoError(t, orders.SetStatus(t.Context(), current.ResourceVersion, write))
		assert.True(t, apierrors.IsConflict(orders.SetStatus(t.Context(), current.ResourceVersion, write)))
		current, err = orders.Get(t.Context(), "roll")
		require.NoError(t, err)
		assert.Equal(t, status, current.Status)
		kubectl(t, l, "wait", "--for=condition="+condition, "nodeop/roll")
	}
}
