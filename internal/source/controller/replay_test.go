package controller

import (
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
		"an epoch that rises and falls":   {{Timestamp: early}, {Timestamp: early.Add(time.Minute), Epoch: 1}, {Timestamp: late}},
	} {
		var known enrolment
		for _, e := range history {
			require.NoError(t, known.accept(e, model.Device{}, noon), name)
		}
		for _, now := range []time.Time{noon, noon.Add(-10 * time.Minute), noon.AddDate(0, -6, 0), noon.AddDate(1, 0, 0), time.Unix(0, 0)} {
			last := len(history) - 1
			for _, earlier := range history[:last] {
				assert.ErrorIs(t, known.accept(earlier, model.Device{}, now), errReplay, "%s, at %s", name, now)
			}
			assert.NoError(t, known.accept(history[last], model.Device{}, now), "%s, at %s", name, now)
		}
	}
}

func TestANewEpochTakesBackAWrongDate(t *testing.T) {
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	var known enrolment
	wrong := edition{Timestamp: now.AddDate(70, 0, 0)}
	require.NoError(t, known.accept(wrong, model.Device{}, now))
	require.ErrorIs(t, known.accept(edition{Timestamp: now}, model.Device{}, now), errReplay)
	require.NoError(t, known.accept(edition{Timestamp: now, Epoch: 1}, model.Device{}, now))
	require.NoError(t, known.accept(edition{Timestamp: now.Add(time.Second), Epoch: 1}, model.Device{}, now))
	assert.ErrorIs(t, known.accept(wrong, model.Device{}, now), errReplay)
}

func TestAChangeThatKeepsItsVersionIsRefusedWithTheCure(t *testing.T) {
	n := start(t, controllertest.Adam)
	n.requireReboot(7)
	n.controller.EditInPlace(n.serial, func(c *controllertest.Config) { c.Reboot = 8 })
	n.requireRefused("its orders have changed, but none of id.version")
	n.restart()
	n.requireRefused("its orders have changed")
	w := watcher{session: n.session, pollErr: n.poll(t.Context())}
	assert.Contains(t, w.device().Problem.Remedy, "with a higher id.version")

	n.setReboot(8)
	n.requireReboot(8)
}

func TestAnEnrolmentWithoutAFingerprintTakesItsConfigAgain(t *testing.T) {
	known := enrolment{Newest: edition{Version: "4"}}
	require.ErrorIs(t, known.accept(edition{Version: "3"}, model.Device{}, time.Now()), errReplay)
	require.NoError(t, known.accept(edition{Version: "4"}, model.Device{}, time.Now()))
	assert.ErrorIs(t, known.accept(edition{Version: "4"}, model.Device{Reboot: new(uint32)}, time.Now()), errUnplaced)
}
