package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestInhibitorsCountOnlyForActionsThatAskLogind(t *testing.T) {
	all := []ds.Operation{ds.Reboot, ds.Update, ds.Shutdown}
	for text, want := range map[string][]ds.Operation{
		"": all,
		"actions: {reboot: [on-host, systemctl, reboot], shutdown: [/sbin/shutdown, -f, now]}": all,
		"actions: {shutdown: []}": {ds.Reboot, ds.Update},
		"actions: {reboot: [systemctl, reboot, --check-inhibitors=no]}":           {ds.Shutdown},
		"actions: {reboot: [systemctl, start, reboot.target]}":                    {ds.Shutdown},
		"actions: {reboot: [/opt/reset], shutdown: [on-host]}":                    nil,
		"{actions: {reboot: [/opt/reset], shutdown: []}, guard: {enabled: true}}": {ds.Reboot, ds.Update},
	} {
		assert.Equal(t, want, mustParse(t, text).Rules().Inhibitable, text)
	}
}
