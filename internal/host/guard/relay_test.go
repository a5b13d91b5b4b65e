package guard

import (
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (h *fakeHost) awaitStarted(target string) {
	h.t.Helper()
	require.EventuallyWithT(h.t, func(c *assert.CollectT) {
		h.locked(func() { assert.Equal(c, []string{target}, h.targets) })
	}, time.Minute, 10*time.Millisecond)
}

func TestAnEmergencyActionIsLetThrough(t *testing.T) {
	for name, c := range map[string]struct {
		service  fakeService
		failures int
		target   string
	}{
		"a failure":                   {fakeService{failureAction: "reboot"}, 1, "reboot.target"},
		"exit":                        {fakeService{failureAction: "exit"}, 1, "poweroff.target"},
		"a job's timeout":             {fakeService{jobTimeoutAction: "poweroff"}, 1, "poweroff.target"},
		"too many starts":             {fakeService{startLimitAction: "reboot", state: "failed", result: "start-limit-hit"}, 1, "reboot.target"},
		"too many automatic restarts": {fakeService{startLimitAction: "reboot", state: "failed", result: "exit-code"}, 4, "reboot.target"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newFakeHost(t, oldSystemd)
			g := h.guard()
			require.NoError(t, g.Arm(t.Context()))
			for range c.failures {
				h.fail("plc.service", c.service, monotonicNow()+1)
			}
			h.awaitStarted(c.target)

			require.NoError(t, g.Arm(t.Context()))
			assert.Empty(t, h.obstacles(), "the guard stays out of that shutdown")
		})
	}
}

func TestOtherFailuresAreNoEmergency(t *testing.T) {
	h := newFakeHost(t, oldSystemd)
	beforeTheGuard := monotonicNow()
	require.NoError(t, h.guard().Arm(t.Context()))
	now := monotonicNow() + 1
	h.fail("plain.service", fakeService{state: "failed"}, now)
	h.fail("forced.service", fakeService{failureAction: "reboot-force"}, now)
	h.fail("old.service", fakeService{failureAction: "reboot"}, beforeTheGuard)
	for i := range uint64(5) {
		h.fail("restarting.service", fakeService{startLimitAction: "reboot", state: "activating"}, now+i)
		h.fail("seldom.service", fakeService{startLimitAction: "reboot", state: "failed", result: "timeout"}, now+i*60e6)
		h.fail("reloaded.service", fakeService{startLimitAction: "reboot", state: "failed", result: "exit-code"}, now)
	}
	h.forgeTimeout("forged.service", fakeService{jobTimeoutAction: "reboot"})

	// Signals are handled in order, so this one shows that the others have started nothing.
	h.fail("last.service", fakeService{failureAction: "poweroff"}, now)
	h.awaitStarted("poweroff.target")
}

// forgeTimeout has a client that is not systemd address that signal to every other client.
func (h *fakeHost) forgeTimeout(name string, service fakeService) {
	h.locked(func() { h.services[unitPath(name)] = service })
	stranger, err := dbus.Connect(h.cfg.BusAddress)
	require.NoError(h.t, err)
	defer func() { _ = stranger.Close() }()
	var clients []string
	require.NoError(h.t, stranger.BusObject().Call("org.freedesktop.DBus.ListNames", 0).Store(&clients))
	for _, client := range clients {
		signal := &dbus.Message{Type: dbus.TypeSignal, Body: []any{uint32(1), dbus.ObjectPath("/job"), name, "timeout"}}
		signal.Headers = map[dbus.HeaderField]dbus.Variant{
			dbus.FieldDestination: dbus.MakeVariant(client),
			dbus.FieldPath:        dbus.MakeVariant(dbus.ObjectPath(systemdPath)),
			dbus.FieldInterface:   dbus.MakeVariant(systemdManager),
			dbus.FieldMember:      dbus.MakeVariant("JobRemoved"),
			dbus.FieldSignature:   dbus.MakeVariant(dbus.SignatureOf(signal.Body...)),
		}
		require.NoError(h.t, stranger.Send(signal, nil).Err)
	}
	require.NoError(h.t, stranger.BusObject().Call("org.freedesktop.DBus.GetId", 0).Err, "the bus has passed them on")
}
