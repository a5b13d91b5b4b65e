package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/sim"
)

func TestAnIdleAgentWatchesOnlyAGroupThatIsShortOfMembers(t *testing.T) {
	const etcd = "node-role.kubernetes.io/etcd"
	for name, c := range map[string]struct{ members, watched []string }{
		"a worker":     {members: []string{"n1", "n2"}},
		"one of two":   {members: []string{"n2", "n3"}, watched: []string{etcd}},
		"one of three": {members: []string{"n1", "n2", "n3"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := sim.New(1, sim.Timing{Tick: time.Millisecond}, model.Config{MaxUnavailable: 1})
			defer w.Close()
			for _, node := range []string{"n1", "n2", "n3"} {
				w.AddNode(node)
			}
			for _, node := range c.members {
				w.Node(node).Labels = map[string]string{etcd: "true"}
			}
			w.Commit()
			host := w.Host("n3")
			host.StartAgent()
			w.Run(time.Hour + time.Minute)
			require.NoError(t, w.Settle())

			decision := plan.Decide(host.Snapshot())
			assert.Equal(t, c.watched, decision.WatchMembers)
			assert.False(t, decision.WatchAll)
			assert.Empty(t, decision.Steps)
		})
	}
}
