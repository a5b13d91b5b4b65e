package lab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/tests/lab"
)

func TestAPINeedsTheNodeAndAMajority(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{
		NoSystemPods: true,
		Nodes:        []string{"n1", "n2", "n3", "worker"},
		Etcd:         []string{"n1", "n2", "n3"},
		Agents:       []string{},
		VMs:          []lab.VM{{Name: "db", Node: "n3"}},
	})
	n1, n2 := l.Node("n1"), l.Node("n2")
	withAPI := func() (names []string) {
		for _, n := range l.Nodes() {
			if n.Kubectl("get", "--raw", "/livez").ExitCode == 0 {
				names = append(names, n.Name)
			}
		}
		return names
	}

	t.Log("a node whose Kubernetes does not start has no API, and the others keep theirs")
	n1.SetAPIDelay(lab.Never)
	n1.PullPlug()
	n1.PowerOn()
	l.Await("n1 has power", func() bool { return !n1.History().Off })
	assert.Equal(t, []string{"n2", "n3", "worker"}, withAPI())

	t.Log("with a second member gone, nobody has an API and nothing moves")
	n2.PullPlug()
	assert.Empty(t, withAPI())
	l.Migrate("db", "worker")
	l.Hold("KubeVirt and the kubelet of n1 stand still", 2*time.Second, func() bool {
		return l.VM("db").Attempts == 0 && n1.History().Boots == 0
	})

	t.Log("the late start of n1 restores the majority")
	n1.SetAPIDelay(time.Second)
	l.Await("db moves", func() bool { return l.VM("db").Node == "worker" })
	assert.Equal(t, 1, n1.History().Boots)
	assert.Equal(t, []string{"n1", "n3", "worker"}, withAPI())
}
