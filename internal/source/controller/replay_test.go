package controller

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller/controllertest"
)

func TestNoClockLetsAnEarlierConfigBackIn(t *testing.T) {
	noon := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	early, late, future := noon.Add(-time.Hour), noon, noon.Add(time.Hour)
	for name, history := range map[string][]edition{
		"only timestamps":                 {{Timestamp: early}, {Timestamp: late}},
		"a version that stays":            {{Timestamp: early, Version: "4"}, {Timestamp: late, Version: "4"}},
		"a version that falls":            {{Timestamp: early, Version: "9"}, {Timestamp: late, Version: "1"}},
		"a clock that is reset":           {{Timestamp: future, Version: "4"}, {Timestamp: late, Version: "5"}},
		"an epoch that takes back a date": {{Timestamp: future, Version: "4"}, {Timestamp: late, Epoch: 1, Version: "5"}},
		"two epochs after a wrong date":   {{Timestamp: future}, {Timestamp: early, Epoch: 1}, {Timestamp: late, Epoch: 2}},
		"an epoch without a date":         {{Timestamp: late}, {Epoch: 1}, {Timestamp: early, Epoch: 1}},
		"an epoch that falls":             {{Timestamp: early, Epoch: 2}, {Timestamp: late, Epoch: 1}},
		"epochs alone, either way":        {{Epoch: 5, Version: "1"}, {Epoch: 2, Version: "1"}, {Epoch: 3, Version: "1"}, {Epoch: -1, Version: "1"}},
		"an epoch that comes back":        {{Version: "7"}, {Epoch: 1, Version: "1"}, {Version: "8"}},
		"an epoch that rises and falls":   {{Timestamp: early}, {Timestamp: early.Add(time.Minute), Epoch: 1}, {Timestamp: late}},
	} {
		var known enrolment
		for i, e := range history {
			require.NoError(t, known.accept(e, rebootAt(i), noon), name)
		}
		for _, now := range []time.Time{noon, noon.Add(-10 * time.Minute), noon.AddDate(0, -6, 0), noon.AddDate(1, 0, 0), time.Unix(0, 0)} {
			last := len(history) - 1
			for i, earlier := range history[:last] {
				assert.ErrorIs(t, known.accept(earlier, rebootAt(i), now), errReplay, "%s, at %s", name, now)
			}
			assert.NoError(t, known.accept(history[last], rebootAt(last), now), "%s, at %s", name, now)
		}
	}
}

func rebootAt(counter int) model.Device { return model.Device{Reboot: new(uint32(counter))} }

func TestNoHistoryLetsAnAcceptedConfigBackIn(t *testing.T) {
	noon := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	dates := []time.Time{{}, {}, noon.Add(-2 * time.Hour), noon.Add(-time.Hour), noon, noon.Add(time.Hour)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var known enrolment
		accepted := map[int]edition{}
		for i := range 12 {
			next := edition{Timestamp: dates[random.IntN(len(dates))], Epoch: random.Int64N(5) - 1, Version: strconv.Itoa(random.IntN(4))}
			if known.accept(next, rebootAt(i), dates[random.IntN(len(dates))]) != nil {
				continue
			}
			for counter, old := range accepted {
				require.ErrorIs(t, known.accept(old, rebootAt(counter), dates[random.IntN(len(dates))]), errReplay, "%v after %v", old, accepted)
			}
			accepted[i] = next
		}
	}
}

func TestANewEpochTakesBackAWrongDate(t *testing.T) {
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	var known enrolment
	wrong := edition{Timestamp: now.AddDate(70, 0, 0)}
	require.NoError(t, known.accept(wrong, rebootAt(1), now))
	require.ErrorIs(t, known.accept(edition{Timestamp: now}, rebootAt(2), now), errReplay)
	require.NoError(t, known.accept(edition{Timestamp: now, Epoch: 1}, rebootAt(2), now))
	require.NoError(t, known.accept(edition{Timestamp: now.Add(time.Second), Epoch: 1}, rebootAt(3), now))
	assert.ErrorIs(t, known.accept(wrong, rebootAt(1), now), errReplay)
}

// Adam keeps the id.version of a config that is fetched, edited and stored again.
func TestAnAdamThatNeverCountsTheVersion(t *testing.T) {
	n := start(t, controllertest.Adam)
	put := func(epoch, reboot int) {
		n.put(fmt.Sprintf(`{"id": {"version": "1"}, "controller_epoch": %d, "reboot": {"counter": %d}}`, epoch, reboot))
	}
	var answers [][]byte
	for i, epoch := range []int{4, 9, 2} {
		put(epoch, 10+i)
		n.requireReboot(uint32(10 + i))
		answers = append(answers, n.controller.LastAnswer(n.serial))
		put(epoch, 20+i)
		n.requireRefused("its orders have changed, but neither id.version")
		answers = append(answers, n.controller.LastAnswer(n.serial))
	}
	put(4, 12) // an earlier epoch, with no new order
	n.requireReboot(12)
	assert.EqualValues(t, 4, n.epoch)

	n.put(`{"controller_epoch": 4, "reboot": {"counter": 13}}`) // now Adam counts
	n.requireReboot(13)
	n.restart()
	for _, answer := range answers {
		n.controller.Replay(n.serial, answer)
		n.requireRefused("refused as a replay")
	}
}

func TestAnEnrolmentWithOnlyItsNewestEdition(t *testing.T) {
	var known enrolment
	require.NoError(t, json.Unmarshal([]byte(`{"url":"https://c","uuid":"u","newest":{"epoch":2,"version":"4"}}`), &known))
	now := time.Now()
	require.ErrorIs(t, known.accept(edition{Epoch: 2, Version: "3"}, rebootAt(1), now), errReplay)
	require.ErrorIs(t, known.accept(edition{Epoch: 1, Version: "9"}, rebootAt(1), now), errReplay, "it may have been accepted")
	require.NoError(t, known.accept(edition{Epoch: 2, Version: "4"}, rebootAt(2), now))
	assert.ErrorIs(t, known.accept(edition{Epoch: 2, Version: "4"}, rebootAt(3), now), errUnplaced)
}

func TestAnEpochThatHasLeftTheListStaysEnded(t *testing.T) {
	var known enrolment
	for i := range 2 * maxEpochs {
		require.NoError(t, known.accept(edition{Epoch: int64(i), Version: "1"}, rebootAt(i), time.Now()))
	}
	assert.Len(t, known.Epochs, maxEpochs)
	assert.ErrorIs(t, known.accept(edition{Epoch: 3, Version: "1"}, rebootAt(3), time.Now()), errReplay)
}
