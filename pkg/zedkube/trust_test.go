package zedkube_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zedkube/zedkube/internal/host/trust/trusttest"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// refusals counts the warnings that say how to trust the stranger.
func refusals(s ds.DrainStatus) int {
	return len(slices.DeleteFunc(slices.Clone(s.Warnings), func(w ds.Blocker) bool { return !strings.Contains(w.Remedy, "add 4242 to trustedUsers") }))
}

func TestAServicesRequestCountsWhileTheFileTrustsItsUser(t *testing.T) {
	r := startReloading(t)
	service := filepath.Join(r.runDir, "zedagent")
	r.write(filepath.Join(service, "pid"), "")
	trusttest.Give(t, service)
	r.write(filepath.Join(service, "ConfigItemValueMap/global.json"), "{}")
	r.write(filepath.Join(service, "NodeDrainRequest/global.json"), `{"RequestedBy":2,"Context":"reboot"}`)
	refused := func(s ds.DrainStatus) bool { return refusals(s) == 2 && len(s.Requests) == 0 }
	awaitStatus(t, r.runDir, "its request and its settings are refused", refused)

	r.write(r.file, r.with("trustedUsers: [4242]"))
	awaitStatus(t, r.runDir, "it asks", func(s ds.DrainStatus) bool { return refusals(s) == 0 && len(s.Requests) == 1 })
	r.write(r.file, r.original)
	awaitStatus(t, r.runDir, "its request has ended", refused)
}
