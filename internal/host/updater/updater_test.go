package updater

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	return root
}

func TestTheVersionInFiles(t *testing.T) {
	const debian = "NAME=\"Debian GNU/Linux\"\nVERSION_ID=\"12\"\nVERSION=\"12 (bookworm)\"\n"
	for name, c := range map[string]struct {
		files     map[string]string
		want, err string
	}{
		"os-version wins":    {files: map[string]string{"etc/os-version": "2.1\n", "etc/os-release": debian}, want: "2.1"},
		"a distribution":     {files: map[string]string{"etc/os-release": debian}, want: "12"},
		"an image":           {files: map[string]string{"etc/os-release": debian + "#IMAGE_VERSION=1\nIMAGE_VERSION='2.1'\n"}, want: "2.1"},
		"only under /usr":    {files: map[string]string{"usr/lib/os-release": debian}, want: "12"},
		"saved on Windows":   {files: map[string]string{"etc/os-release": "\ufeffVERSION_ID=\"12\"\r\n"}, want: "12"},
		"a rolling release":  {files: map[string]string{"etc/os-release": "ID=arch\n"}, err: "neither IMAGE_VERSION nor VERSION_ID"},
		"a pod has no files": {err: "set actions.osVersion"},
	} {
		t.Run(name, func(t *testing.T) {
			version, err := versionInFiles(folderWith(t, c.files))
			if c.err != "" {
				assert.ErrorContains(t, err, c.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, strings.TrimSpace(version))
		})
	}
}

// fakeRAUC logs its arguments, and answers from the files beside it.
const fakeRAUC = `cd "$(dirname "$0")"; echo "$*" >>calls
if [ -e killed ]; then kill -TERM $$; fi
if [ -e error ]; then cat error >&2; exit 1; fi
if [ "$2" = --detailed ]; then cat status; fi`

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

func runRAUC(t *testing.T, files map[string]string, run model.Run) (result model.Result, calls []string) {
	t.Helper()
	files["rauc"] = fakeRAUC
	root := folderWith(t, files)
	result = rauc{program: []string{"sh", filepath.Join(root, "rauc")}, root: root}.run(t.Context(), run)
	log, _ := os.ReadFile(filepath.Join(root, "calls"))
	return result, strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' })
}

func TestRAUCHasTheVersionOfTheBootedSlot(t *testing.T) {
	read := model.Run{Command: model.RunOSVersion}
	result, _ := runRAUC(t, map[string]string{"status": raucStatus("1", "2"), "etc/os-version": "files"}, read)
	assert.Equal(t, model.Result{Output: "1"}, result)
	result, _ = runRAUC(t, map[string]string{"status": raucStatus("", "2"), "etc/os-version": "factory"}, read)
	assert.Equal(t, model.Result{Output: "factory"}, result)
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

func TestRAUCStagesOnlyTheOrderedVersion(t *testing.T) {
	stage := model.Run{Command: model.RunStage, OSVersion: "2", ImagePath: "/images/os.raucb"}
	result, calls := runRAUC(t, map[string]string{"status": raucStatus("1", "2")}, stage)
	assert.Empty(t, result.Err)
	assert.Equal(t, "install /images/os.raucb", calls[0])
	result, _ = runRAUC(t, map[string]string{"status": raucStatus("1", "")}, stage)
	assert.Contains(t, result.Err, "has no version")
	result, _ = runRAUC(t, map[string]string{"status": raucStatus("1", "3")}, stage)
	assert.Equal(t, model.Result{Err: `the bundle has the version "3", and not "2"`}, result)
	result, _ = runRAUC(t, map[string]string{"error": "Failed " + raucBusy}, stage)
	assert.True(t, result.Transient)
	result, calls = runRAUC(t, map[string]string{}, model.Run{Command: model.RunStage, OSVersion: "2"})
	assert.Contains(t, result.Err, "order the update with an image")
	assert.Empty(t, calls)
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
	cfg, err := config.Parse("zedkube.yaml", []byte(`
update: {updater: RAUC, raucCommand: [echo]}
actions: {stageUpdate: [printenv, ZEDKUBE_IMAGE], osVersion: ["true"]}`))
	require.NoError(t, err)
	run := func(command model.HostCommand) model.Result {
		return Run(t.Context(), cfg, "n1", model.Run{Command: command, ImagePath: "/images/a b"})
	}
	assert.Equal(t, "/images/a b\n", run(model.RunStage).Output)
	assert.Equal(t, "status mark-active other\n", run(model.RunActivate).Output)
	assert.Equal(t, "actions.osVersion prints nothing", run(model.RunOSVersion).Err)
}
