package updater

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// fakeRAUC logs its arguments, and answers from the files beside it.
const fakeRAUC = `cd "$(dirname "$0")"; echo "$*" >>calls
if [ -e killed ]; then kill -TERM $$; fi
if [ -e error ]; then cat error >&2; exit 1; fi
case $1 in info) cat info ;; status) [ "$2" != --detailed ] || cat status ;; esac`

// raucStatus has the members that RAUC 1.8 writes. An empty version is left out, as for a slot that no bundle has written.
func raucStatus(booted, other string) string {
	slot := func(name, state, version string) string {
		bundle := `{"compatible":null}`
		if version != "" {
			bundle = `{"compatible":"box","version":"` + version + `"}`
		}
		return `{"rootfs.` + name + `":{"class":"rootfs","bootname":"` + name + `","state":"` + state + `","parent":null,"boot_status":"good","slot_status":{"bundle":` + bundle + `}}}`
	}
	const child = `{"appfs.0":{"class":"appfs","bootname":null,"state":"active","parent":"rootfs.A","boot_status":null}}`
	return `{"compatible":"box","booted":"A","boot_primary":"rootfs.A","slots":[` + slot("B", "inactive", other) + "," + child + "," + slot("A", "booted", booted) + `]}`
}

func withFakeRAUC(t *testing.T, files map[string]string) Runner {
	t.Helper()
	files["rauc"] = fakeRAUC
	root := folderWith(t, files)
	return Runner{Updater: "rauc", Program: []string{"sh", filepath.Join(root, "rauc")}, StateDir: root, Root: root}
}

func runRAUC(t *testing.T, files map[string]string, run model.Run) (result model.Result, calls []string) {
	t.Helper()
	runner := withFakeRAUC(t, files)
	result = runner.Run(t.Context(), "n1", run)
	log, _ := os.ReadFile(filepath.Join(runner.Root, "calls"))
	return result, strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' })
}

func TestRAUCHasTheVersionOfTheBootedSlot(t *testing.T) {
	read := model.Run{Command: model.RunOSVersion}
	result, _ := runRAUC(t, map[string]string{"status": raucStatus("1", "2"), "etc/os-version": "files"}, read)
	assert.Equal(t, model.Result{Output: "1", Slot: "rootfs.A"}, result)
	result, _ = runRAUC(t, map[string]string{"status": raucStatus("", "2"), "etc/os-version": "factory"}, read)
	assert.Equal(t, model.Result{Output: "factory", Slot: "rootfs.A"}, result)
	result, _ = runRAUC(t, map[string]string{"status": `{"slots":[]}`}, read)
	assert.Contains(t, result.Err, "no booted slot")
	result, _ = runRAUC(t, map[string]string{"status": "=== System Info ==="}, read)
	assert.Contains(t, result.Err, "the output of rauc status")
}

func TestRAUCMarksItsSlots(t *testing.T) {
	for command, want := range map[model.HostCommand][]string{
		model.RunActivate:   {"status mark-active other"},
		model.RunDeactivate: {"status mark-active booted"},
		model.RunConfirm:    {"status mark-good booted"},
		model.RunMarkGood:   {"status mark-good booted"},
		model.RunRollback:   {"status mark-active other", "status mark-bad booted"},
	} {
		result, calls := runRAUC(t, map[string]string{}, model.Run{Command: command})
		assert.Empty(t, result.Err, command)
		assert.Equal(t, want, calls, command)
	}
	result, calls := runRAUC(t, map[string]string{"error": "No other bootable slot"}, model.Run{Command: model.RunRollback})
	assert.Contains(t, result.LastLines, "No other bootable slot")
	assert.Len(t, calls, 1, "the only slot that boots must not be marked bad")
}

func TestRAUCInstallsOnlyTheOrderedVersion(t *testing.T) {
	const install = "install /images/os.raucb"
	stage := model.Run{Command: model.RunStage, OSVersion: "2", ImagePath: "/images/os.raucb"}
	for info, want := range map[string]string{
		`{"version":"2"}`:  "",
		`{"version":"3"}`:  `the bundle has the version "3", and not "2"`,
		`{"version":null}`: "the bundle's manifest has no version",
	} {
		result, calls := runRAUC(t, map[string]string{"status": raucStatus("", ""), "info": info}, stage)
		assert.Equal(t, model.Result{Err: want}, result, info)
		assert.Equal(t, want == "", slices.Contains(calls, install), info)
	}
	result, calls := runRAUC(t, map[string]string{"status": raucStatus("1", "")}, model.Run{Command: model.RunStage, OSVersion: "2"})
	assert.Contains(t, result.Err, "order the update with an image")
	assert.Len(t, calls, 1, "only the status is read")
}

func TestRAUCChecksABundleThatInfoCannotReadOnceItIsInstalled(t *testing.T) {
	stage := model.Run{Command: model.RunStage, OSVersion: "2", ImagePath: "/images/os.raucb"}
	for installed, want := range map[string]string{"2": "", "3": `the bundle has the version "3", and not "2"`, "": "the bundle's manifest has no version"} {
		result, calls := runRAUC(t, map[string]string{"status": raucStatus("1", installed)}, stage)
		assert.Equal(t, model.Result{Err: want}, result, installed)
		assert.Contains(t, calls, "install /images/os.raucb")
	}
}

func TestRAUCIsBusyInEitherCase(t *testing.T) {
	for _, answer := range []string{"Already processing a different method", "rauc mark: already processing a different method"} {
		for command := range withFakeRAUC(t, map[string]string{}).Abilities() {
			result, _ := runRAUC(t, map[string]string{"error": answer}, model.Run{Command: command, ImagePath: "/images/os.raucb"})
			assert.True(t, result.Transient, "%s: %s", command, answer)
		}
	}
}

func TestRAUCTellsAKilledCommandFromOneThatFails(t *testing.T) {
	for _, command := range []model.HostCommand{model.RunOSVersion, model.RunStage, model.RunActivate, model.RunRollback} {
		run := model.Run{Command: command, ImagePath: "/images/os.raucb"}
		result, _ := runRAUC(t, map[string]string{"killed": ""}, run)
		assert.Equal(t, model.Result{Err: "sh: signal: terminated", Signalled: true}, result, command)
		result, _ = runRAUC(t, map[string]string{"error": "no"}, run)
		assert.Equal(t, model.Result{Err: "sh: exit status 1", LastLines: "no"}, result, command)
	}
}

func TestRAUCTakesNoVersionFromASlotThatCannotBoot(t *testing.T) {
	const data = `{"appfs.1":{"bootname":null,"state":"inactive","slot_status":{"bundle":{"version":"2"}}}},`
	status := strings.Replace(raucStatus("1", "3"), `"slots":[`, `"slots":[`+data, 1)
	result, _ := runRAUC(t, map[string]string{"status": status}, model.Run{Command: model.RunStage, OSVersion: "2", ImagePath: "/images/os.raucb"})
	assert.Equal(t, model.Result{Err: `the bundle has the version "3", and not "2"`}, result)
}

func TestAConfiguredActionTakesTheUpdatersPlace(t *testing.T) {
	runner := withFakeRAUC(t, map[string]string{"status": raucStatus("1", "")})
	run := func(command model.HostCommand, args ...string) model.Result {
		runner.Commands = map[model.HostCommand]host.Command{command: {Args: args}}
		return runner.Run(t.Context(), "n1", model.Run{Command: command, ImagePath: "/images/a b"})
	}
	assert.Equal(t, "/images/a b\n", run(model.RunStage, "printenv", "ZEDKUBE_IMAGE").Output)
	assert.Equal(t, model.Result{Output: "7\n", Slot: "rootfs.A"}, run(model.RunOSVersion, "echo", "7"))
	assert.Equal(t, "actions.osVersion prints nothing", run(model.RunOSVersion, "true").Err)
	assert.Equal(t, "actions.shutdown is not configured", run(model.RunShutdown).Err)
}
