package render

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cli/doctor"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// everything draws each view, with text in every place that takes any.
func everything(s Screen, text string) string {
	b := ds.Blocker{Kind: ds.Kind(text), Namespace: text, Name: text, Reason: ds.Reason(text), Message: text, Remedy: text}
	bar := b
	bar.Percent, bar.SecondsLeft = new(140), 200
	requests := []ds.Request{{Source: text, Detail: text, Overrides: []string{text}}}
	status := ds.DrainStatus{Node: text, Phase: ds.Phase(text), Operation: ds.Operation(text), Requests: requests,
		Blockers: []ds.Blocker{b, bar}, Warnings: []ds.Blocker{b}, Failure: &ds.Failure{Message: text}}
	forecast := Forecast{Notes: []string{text}, Preview: model.Preview{Node: text, Blockers: status.Blockers,
		Items: []model.Item{{Fate: model.Stop, Ref: model.Ref{Namespace: text, Name: text}, Note: text}}}}
	turn := model.Turn{Node: text, State: model.TurnState(text), Why: text}
	marks := map[string]string{model.HoldAnnotation: text, model.SiteHoldAnnotation: text}
	agents := site.Agents{{Node: model.Node{Name: text, Annotations: marks}}}
	all := Status(s, status) + Plans(s, []Forecast{forecast, forecast}) + ReleaseRisks(s, site.Release{Node: text, Turn: &turn}, []model.Pod{{Ref: model.Ref{Name: text}}}) +
		SiteStatus(s, site.NewStatus(agents, agents, model.Lease{Turns: map[string]model.Turn{text: turn}}, nil)) +
		History(s, []model.Summary{{Requests: requests, Outcome: model.Outcome(text), Message: text}}) +
		Doctor(s, doctor.Report{Checks: []doctor.Check{{Name: text, Result: doctor.Fail, Message: text, Fix: text}}})
	if s.Width == 0 {
		return all + new(Progress).Status(s, status, nil)
	}
	tall := s
	tall.Height = 1000
	return all + frame(s, status, nil) + frame(tall, status, nil)
}

func TestTextFromOutsideCannotSteerTheTerminal(t *testing.T) {
	for _, s := range []Screen{{}, {Width: 60, Height: 5}} {
		out := everything(s, "a\x1b[2J\r\nforged\u202e\x9b")
		assert.Contains(t, out, `a\x1b[2J`)
		for _, control := range []string{"\x1b", "\r", "\u202e", "\x9b"} {
			assert.False(t, strings.Contains(out, control), "%q", control)
		}
	}
}

func TestEveryLineFitsTheScreen(t *testing.T) {
	colour := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for _, width := range []int{4, 5, 9, 20, 31, 38, 47, 60, 79, 80, 132} {
		for _, text := range []string{"db", strings.Repeat("pvc-0123456789", 9), strings.Repeat("倉庫 のデータ ", 9)} {
			for line := range strings.Lines(everything(Screen{Width: width, Height: 6, Color: true}, text)) {
				require.LessOrEqual(t, runewidth.StringWidth(colour.ReplaceAllString(line[:len(line)-1], "")), width, line)
			}
		}
	}
}

func TestWrapKeepsWords(t *testing.T) {
	assert.Equal(t, []string{"one two", "three", "abcdefg", "h 倉庫", "倉庫"}, wrap("one two three abcdefgh 倉庫 倉庫", 7))
}

func TestWrapKeepsNamesWholeAndEndsOnTheNarrowestScreen(t *testing.T) {
	assert.Equal(t, []string{"add", "--stop-vms"}, wrap("add --stop-vms", 11))
	assert.Equal(t, []string{"倉", "庫"}, wrap("倉庫", 1))
}

func TestJSONIsSafeAndTheSame(t *testing.T) {
	const text = "é\u009b\u202e\x7f\x1b"
	data, err := json.Marshal(text)
	require.NoError(t, err)
	assert.Equal(t, `"é\u009b\u202e\u007f\u001b"`, SafeJSON(data))
}

func TestAPlanOfAHundredPodsIsShort(t *testing.T) {
	f := Forecast{Preview: model.Preview{Node: "n1", Operation: ds.Reboot, Safe: true}}
	for i := range 100 {
		f.Items = append(f.Items, model.Item{Fate: model.Evict, Kind: ds.KindPod, Ref: model.Ref{Namespace: "shop", Name: fmt.Sprint("web-", i)}})
	}
	f.Items = append(f.Items, model.Item{Fate: model.Stop, Kind: ds.KindVM, Ref: model.Ref{Namespace: "vms", Name: "gpu"}, Note: "it cannot move"})
	assert.Equal(t, `Safe: a reboot of n1 can start now.
There is no estimate of the time, since no reboot at this site is on record.

Would stop
  1 VM in vms: gpu (it cannot move)

Would evict
  100 Pods in shop: web-0, web-1, web-2 and 97 more
`, Plan(Screen{}, f))
}

func rebuilding(percent, volumes int) ds.DrainStatus {
	status := ds.DrainStatus{Node: "n1", Phase: ds.WaitingForReplicas, Operation: ds.Reboot}
	for i := range volumes {
		status.Blockers = append(status.Blockers, ds.Blocker{Kind: ds.KindVolume, Name: fmt.Sprint("db", i), Needs: ds.NeedsTime,
			Message: fmt.Sprintf("%d%% rebuilt", percent), Percent: &percent, SecondsLeft: 185})
	}
	return status
}

func TestTheLiveViewReplacesItselfAndNeverScrolls(t *testing.T) {
	var out strings.Builder
	p, s := new(Progress), Screen{Width: 80, Height: 6, Live: true}
	out.WriteString(p.Status(s, rebuilding(50, 30), nil))
	assert.Equal(t, 5, strings.Count(out.String(), "\n"))
	assert.Regexp(t, `Volume db0 +\[#{12}-{12}\]  50%  3m05s left`, out.String())
	assert.Contains(t, out.String(), "and 27 more")

	out.Reset()
	out.WriteString(p.Status(s, rebuilding(50, 30), nil))
	assert.Empty(t, out.String())
	out.WriteString(p.Status(s, rebuilding(50, 0), nil))
	assert.Equal(t, strings.Repeat("\x1b[A", 5)+"\r\x1b[Kn1: WaitingForReplicas (reboot)\n\x1b[J", out.String())
}

func TestAPipeGetsOnlyWhatHasChanged(t *testing.T) {
	var out strings.Builder
	p := new(Progress)
	for second, percent := range []int{40, 40, 47, 51} {
		out.WriteString(p.Status(Screen{Now: time.Date(2026, 1, 1, 9, 0, second, 0, time.UTC)}, rebuilding(percent, 1), nil))
	}
	assert.Equal(t, `09:00:00 n1: WaitingForReplicas (reboot)
09:00:00   Volume db0: 40% rebuilt
09:00:03   Volume db0: 51% rebuilt
`, out.String())
}

func TestAFailedUpdateShowsItsCauseOnce(t *testing.T) {
	status := ds.DrainStatus{Phase: ds.Idle, OS: &ds.OS{Running: "1", Wanted: "2", State: ds.UpdateFailed, Cause: "no luck"}}
	assert.Contains(t, Status(Screen{}, status), "cause:   no luck")
	status.Failure = &ds.Failure{Message: "the update to 2 has failed: no luck"}
	assert.Equal(t, 1, strings.Count(Status(Screen{}, status), "no luck"))
}

// The blockers have the progress too, but not while they are those of an operation.
func TestADownloadShowsItsProgressInAnyPhase(t *testing.T) {
	os := ds.OS{Running: "1", Wanted: "2", State: ds.UpdateDownloading, DownloadedBytes: 1 << 30, ImageBytes: 4 << 30}
	assert.Contains(t, Status(Screen{}, ds.DrainStatus{Phase: ds.Recovering, OS: &os}), "the update to 2: Downloading, 25%")
}

func TestTheTimeLeftCountsDownOnATerminalAndIsLoggedOnce(t *testing.T) {
	shown := func(s Screen) string {
		var out strings.Builder
		p := new(Progress)
		for _, left := range []time.Duration{time.Minute, 30 * time.Second} {
			out.WriteString(p.Status(s, rebuilding(50, 0), &DrainLeft{Known: true, Work: left}))
		}
		return out.String()
	}
	live := shown(Screen{Live: true, Width: 100, Height: 30})
	assert.Contains(t, live, "about 1m00s of work left until it is drained")
	assert.Contains(t, live, "about 30s of work left")
	assert.Equal(t, 1, strings.Count(shown(Screen{}), "of work left"))
}

func TestTheVerdictIsNotKnownOnlyIfAHealthCheckIsAllThatIsLeft(t *testing.T) {
	verdict := func(blockers ...ds.Blocker) string {
		line, _, _ := strings.Cut(Plan(Screen{}, Forecast{Preview: model.Preview{Node: "n1", Operation: ds.Reboot, Blockers: blockers}}), "\n")
		return line
	}
	unchecked := ds.Blocker{Reason: ds.ReasonUnchecked, Needs: ds.NeedsTime}
	assert.Equal(t, "Not known: a reboot of n1 can start if its health check passes.", verdict(unchecked))
	assert.Equal(t, "Not yet: a reboot of n1 would wait for 2 blockers.", verdict(unchecked, ds.Blocker{Reason: ds.ReasonTurnHeld, Needs: ds.NeedsTime}))
	assert.Equal(t, "Blocked: a reboot of n1 has 1 blocker.", verdict(ds.Blocker{Reason: ds.ReasonUnchecked, Needs: ds.NeedsPerson}))
}

func TestAForecastGivesNoWarningAnAge(t *testing.T) {
	now := time.Now()
	warnings := []ds.Blocker{{Reason: ds.ReasonOutage, Message: "it will have no ready pod", Since: now.Add(-time.Minute)}}
	assert.Contains(t, Plan(Screen{Now: now}, Forecast{Preview: model.Preview{Warnings: warnings}}), "(Outage)")
}
