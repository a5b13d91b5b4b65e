package guard

import (
	"cmp"
	"slices"

	"github.com/godbus/dbus/v5"
	"github.com/stretchr/testify/require"
)

// fakeService is a unit with a start limit of 3 in 10 s.
type fakeService struct {
	failureAction, startLimitAction, jobTimeoutAction string
	state, result                                     string
}

type fakeProperties struct{ *fakeHost }

func (h fakeProperties) Get(call dbus.Message, _, name string) (dbus.Variant, *dbus.Error) {
	h.closeSent()
	h.mu.Lock()
	defer h.mu.Unlock()
	path := call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
	service := h.services[path]
	loadState := "loaded"
	for _, target := range shutdownTargets() {
		if unitPath(target) == path && slices.Contains(h.loaded, "masked "+target) {
			loadState = "masked"
		}
	}
	return map[string]dbus.Variant{
		"Version":                dbus.MakeVariant(h.version),
		"PreparingForShutdown":   dbus.MakeVariant(h.announced),
		"LoadState":              dbus.MakeVariant(loadState),
		"NeedDaemonReload":       dbus.MakeVariant(h.staleLocked()),
		"Id":                     dbus.MakeVariant(string(path)),
		"FailureAction":          dbus.MakeVariant(cmp.Or(service.failureAction, "none")),
		"StartLimitAction":       dbus.MakeVariant(cmp.Or(service.startLimitAction, "none")),
		"JobTimeoutAction":       dbus.MakeVariant(cmp.Or(service.jobTimeoutAction, "none")),
		"ActiveState":            dbus.MakeVariant(service.state),
		"Result":                 dbus.MakeVariant(service.result),
		"StartLimitIntervalUSec": dbus.MakeVariant(uint64(10e6)),
		"ServiceWatchdogs":       dbus.MakeVariant(true),
		"StartLimitBurst":        dbus.MakeVariant(uint32(3)),
	}[name], nil
}

// fail announces that the service has failed at that time, and that its job has timed out.
func (h *fakeHost) fail(name string, service fakeService, at uint64) {
	h.locked(func() { h.services[unitPath(name)] = service })
	changed := map[string]dbus.Variant{"ActiveState": dbus.MakeVariant("failed"), "StateChangeTimestampMonotonic": dbus.MakeVariant(at)}
	require.NoError(h.t, h.bus.Emit(unitPath(name), propertiesInterface+".PropertiesChanged", systemdUnit, changed, []string{}))
	require.NoError(h.t, h.bus.Emit(systemdPath, systemdManager+".JobRemoved", uint32(1), dbus.ObjectPath("/job"), name, "timeout"))
}
