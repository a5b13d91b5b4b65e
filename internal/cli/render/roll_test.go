package render

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zedkube/zedkube/internal/site"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
)

func TestARollsLogHasALineForEachChange(t *testing.T) {
	var out strings.Builder
	progress := new(Progress)
	show := func(outage string, first site.Row) {
		roll := site.Roll{Outage: outage, Nodes: []site.Row{first, {Name: "n2", State: model.OrderWaiting}}}
		out.WriteString(progress.Roll(Screen{}, roll, nil))
	}
	moving := site.Row{Name: "n1", State: model.OrderRunning, Message: "VM \x1b[2Jdb moves"}
	show("", moving)
	show("", moving)
	show("refused", moving)
	show("timed out", moving)
	show("", site.Row{Name: "n1", State: model.OrderRunning, Agent: "down"})
	assert.Equal(t, `00:00:00 n1 Running: VM \x1b[2Jdb moves
00:00:00 n2 Waiting
00:00:00 the API cannot be read, as happens while its own node is down; trying again: refused
00:00:00 n1 Running: the node is down
00:00:00 the API answers again
`, out.String())
}

func TestALargeRollShowsItsTroubleFirst(t *testing.T) {
	screen := Screen{Width: 60, Height: 10, Live: true, Now: time.Unix(75, 0)}
	roll := site.Roll{Operation: "reboot"}
	for i := range 30 {
		roll.Nodes = append(roll.Nodes, site.Row{Name: fmt.Sprint("n", i), State: model.OrderSucceeded})
	}
	roll.Nodes = append(roll.Nodes, site.Row{Name: "last", State: model.OrderRunning, StartedAt: time.Unix(0, 0), Message: strings.Repeat("long ", 30)})
	lines := strings.Split(rollFrame(screen, roll, nil), "\n")
	assert.Equal(t, "reboot: 30 of 31 nodes done", lines[0])
	assert.Regexp(t, `^  last  Running +1m15s  long .*\.\.\.$`, lines[1])
	assert.Len(t, lines[1], screen.Width)
}

func TestARollsLogWaitsWithItsEstimateForTheReportOfANodeThatHasEnded(t *testing.T) {
	progress := new(Progress)
	roll := site.Roll{Nodes: []site.Row{{Name: "n1", State: model.OrderSucceeded, ReportTrails: true}, {Name: "n2", State: model.OrderRunning}}}
	assert.NotContains(t, progress.Roll(Screen{}, roll, &TimeLeft{}), "estimate")
	roll.Nodes[0].ReportTrails = false
	assert.Equal(t, "00:00:00 about 1m00s of work left\n", progress.Roll(Screen{}, roll, &TimeLeft{Known: true, Work: time.Minute}))
}
