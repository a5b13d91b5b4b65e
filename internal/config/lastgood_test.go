package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ownFolders = "runDir: run\nstateDir: state\nactions: {reboot: [own-reboot], shutdown: [own-shutdown]}\nrebootLimit:\n  count: 25\n"

// ranOnce leaves what an agent does that has run the file.
func ranOnce(t *testing.T, path string) (*File, Config) {
	t.Helper()
	file, cfg, err := Open(path)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(cfg.StateDir, 0o700))
	saved(t, LastGoodPath(cfg.StateDir), string(file.LastGood(cfg)))
	saved(t, file.NotePath(), string(Note(cfg)))
	return file, cfg
}

func TestTheLastGoodConfigurationIsFoundWhateverBecomesOfTheFile(t *testing.T) {
	write := func(text string) func(string) { return func(path string) { saved(t, path, text) } }
	for message, spoil := range map[string]func(path string){
		`line 6: unknown key "windos"`:   write(ownFolders + "windos: []\n"),
		"line 5: rebootLimit.count":      write(strings.Replace(ownFolders, "25", "many", 1)),
		`line 2: unknown key "stateDri"`: write(strings.Replace(ownFolders, "stateDir", "stateDri", 1)),
		"not valid YAML":                 write("{" + ownFolders),
		"no keys any more":               write(""),
		"write {} to go back":            write("# nothing\n"),
		"no such file":                   func(path string) { require.NoError(t, os.Remove(path)) },
		"is a folder":                    func(path string) { require.NoError(t, os.Remove(path)); require.NoError(t, os.Mkdir(path, 0o700)) },
	} {
		path := saved(t, filepath.Join(t.TempDir(), "zedkube.yaml"), ownFolders)
		_, good := ranOnce(t, path)
		spoil(path)
		for _, named := range []string{path, ""} {
			if _, err := os.Stat(path); err != nil && named == "" {
				continue // TestADefaultFileThatIsGone
			}
			file, _, err := open(named, path)
			assert.Contains(t, file.Describe(err).Message, message)
			assert.Equal(t, Fallback{Config: good}, file.Fallback(), message)
		}
	}
}

func TestADefaultFileThatIsGone(t *testing.T) {
	for named, isMistake := range map[bool]bool{false: true, true: false} { // the second is a pod's, seen from its host
		dir := t.TempDir()
		path := saved(t, filepath.Join(dir, "zedkube.yaml"), "site: plant-7")
		file, cfg, err := Open(path)
		require.NoError(t, err)
		file.named = named
		saved(t, LastGoodPath(dir), string(file.LastGood(cfg)))
		require.NoError(t, os.Remove(path))

		file = &File{Path: path}
		file.recall(dir)
		_, err = file.Reload()
		assert.Equal(t, isMistake, err != nil, err)
	}
}

func TestWithoutTheNoteTheFileLeadsToItsOwnLastGoodOnly(t *testing.T) {
	dir := t.TempDir()
	file, good := ranOnce(t, saved(t, filepath.Join(dir, "zedkube.yaml"), ownFolders))
	require.NoError(t, os.Remove(file.NotePath()))
	file, _, _ = Open(saved(t, file.Path, "stateDir: state\nactions: [\n"))
	assert.Equal(t, Fallback{Config: good}, file.Fallback())

	other, _, _ := Open(saved(t, filepath.Join(dir, "other.yaml"), "stateDir: state\nactions: [\n"))
	assert.Nil(t, other.ran)
}

// testdata/last-good.json is a stored format.
func TestAStoredLastGoodOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/last-good.json")
	require.NoError(t, err)
	dir := t.TempDir()
	saved(t, LastGoodPath(dir), string(stored))
	file := &File{Path: "/nowhere/zedkube.yaml", named: true}
	file.recall(dir)
	got := file.ran
	require.NotNil(t, got)
	written, err := Parse(file.Path, file.good)
	require.NoError(t, err)
	assert.Equal(t, written.Rules(), got.Rules())
	assert.Equal(t, written.Runner().Commands, got.Runner().Commands)
}

func TestSalvageUsesNoDefaultThatTheFileMayHaveMeantToReplace(t *testing.T) {
	const folders = "runDir: /r\nstateDir: /s\n"
	type outcome struct {
		runDir, stateDir, reboot string
		wayBack, deadline        bool
	}
	for text, want := range map[string]outcome{
		folders + "windos: [{days: [tue]}]":                        {"/r", "/s", "systemctl", true, true},
		folders + "actions: {reboot: [own]}\nwindows: [{days: [\n": {"/r", "/s", "own", true, true},
		folders + "drain:\r\n\ttimeout: 1h\r\n":                    {"/r", "/s", "systemctl", true, true},
		"log: {level: loud}":                                       {"/run", "/var/lib/zedkube", "systemctl", true, true},
		folders + "actons: {reboot: [own]}":                        {"/r", "/s", "", false, true},
		folders + "actions: {rebot: [own]}":                        {"/r", "/s", "", false, true},
		folders + "actions.reboot: [own]":                          {"/r", "/s", "", false, true},
		folders + "actions:\nreboot: [own]":                        {"/r", "/s", "", false, true},
		folders + "drain:\n  timeout: 1h\n  reboot: [own]":         {"/r", "/s", "", false, true},
		folders + "log:\n  actions:\n    reboot: [own]":            {"/r", "/s", "", false, true},
		folders + "actions: {}\nactions: {reboot: [own]}":          {"/r", "/s", "", false, true},
		folders + "actions: {reboot: [own]}\nnonsense: 1":          {"/r", "/s", "own", false, true},
		folders + "hooks: {afterBoot: {timeout: 5}}":               {"/r", "/s", "systemctl", false, true},
		folders + "nodeName: n1":                                   {"/r", "/s", "systemctl", false, false},
		"runDir: /r\nstatDir: /s":                                  {"/r", "", "systemctl", false, false},
		"runDir: /r\ndataFolder: /s":                               {"/r", "", "", false, false},
		"runDir: /r\nstateDir:/s\nsite: a\n":                       {"/r", "", "systemctl", false, false},
		"state: /persist/zedkube":                                  {"", "", "systemctl", false, false},
		"state: persist":                                           {"/run", "", "systemctl", false, false},
		"runDir: /r\nstorageDir: '/s'":                             {"/r", "", "systemctl", false, false},
		"runDir: /r\nsate:\n  ../s\n":                              {"/r", "", "systemctl", false, false},
		folders + "logFile: /l":                                    {"/r", "/s", "systemctl", true, true},
		"kubeconfg: /k":                                            {"/run", "/var/lib/zedkube", "systemctl", false, false},
		"windos: [{timezone: Europe/Berlin}]":                      {"/run", "/var/lib/zedkube", "systemctl", true, true},
		"windos:\n- timezone: Europe/Berlin\n":                     {"/run", "/var/lib/zedkube", "systemctl", true, true},
		"notfy: https://example.org/hook":                          {"/run", "/var/lib/zedkube", "systemctl", true, true},
		"logLevel: debug":                                          {"/run", "/var/lib/zedkube", "systemctl", true, true},
		"{runDir: /r, drain: {":                                    {},
		"":                                                         {},
		"\xff\xfe\x00":                                             {},
	} {
		file, _, err := Open(saved(t, filepath.Join(t.TempDir(), "zedkube.yaml"), text))
		require.Error(t, err, text)
		f := file.salvage()
		got := outcome{f.Config.RunDir, f.Config.StateDir, strings.Join(f.Config.Actions.Reboot[:min(1, len(f.Config.Actions.Reboot))], ""), len(f.WayBackDoubts()) == 0, f.KnowsNode()}
		assert.Equal(t, want, got, "%q has the doubts %v", text, f.Doubts)
	}
}
