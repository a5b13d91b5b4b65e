package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func siteLabelled(labels map[string]string, names ...string) (agents site.Agents) {
	for _, name := range names {
		agents = append(agents, model.Agent{Node: model.Node{Name: name, Ready: true, Labels: labels}})
	}
	return agents
}

func TestARetirementPassesOnWhatEachAgentHasLeft(t *testing.T) {
	var out strings.Builder
	app := App{Out: &out}
	app.printRetirement(siteLabelled(nil, "n1", "n3", "n4"), site.Row{Name: "n3"}, site.Row{Name: "n4", Message: "a replica of db stays"})
	assert.Regexp(t, `(?s)^n4: a replica of db stays\nRetired and cordoned: n3.*n4\. To finish.*kubectl delete node n3 n4\n$`, out.String())
}

func TestTheClosingCommandsFitTheDistribution(t *testing.T) {
	for want, labels := range map[string]map[string]string{
		`(?s)disable rke2-server\n.*etcd.rke2.cattle.io/remove=true --context site7\n`: {"node-role.kubernetes.io/etcd": "true", "node.kubernetes.io/instance-type": "rke2"},
		`exec etcd-n3 --context site7 -- etcdctl .* member remove ID\n`:                {"node-role.kubernetes.io/control-plane": ""},
	} {
		var out strings.Builder
		app := App{Out: &out, Contexts: []string{"site7"}}
		app.printRetirement(siteLabelled(labels, "n1", "n2", "n3"), site.Row{Name: "n1"}, site.Row{Name: "n2"})
		assert.Regexp(t, want, out.String())
	}
}

func TestABlockedRetirementNamesTheLossAndFinishesTheOtherNodes(t *testing.T) {
	var out strings.Builder
	app := App{Out: &out, ErrOut: &out}
	loss := ds.Blocker{Kind: ds.KindPod, Namespace: "plant", Name: "modbus", Reason: ds.ReasonPodStays, Needs: ds.NeedsPerson}
	roll := site.Roll{Name: "bye", Nodes: []site.Row{{Name: "n2", State: model.OrderSucceeded}, {Name: "n3", Report: model.Report{Blockers: []ds.Blocker{loss}}}}}
	err := app.concludeBlockedRetirement(&site.Site{Agents: siteLabelled(nil, "n1", "n2", "n3")}, roll)
	assert.ErrorContains(t, err, "kubectl delete nodeoperation bye")
	assert.Regexp(t, `(?s)^n3: Pod plant/modbus.*kubectl delete node n2\n$`, out.String())
}
