package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The last good configuration is kept in stateDir, which the file itself names. So that it is found when the
// file is gone or unreadable, a note beside the file names the folders, unless they are the defaults.

// Folders are where the agent on this host keeps its sockets and its record. Their JSON is a stored format.
type Folders struct {
	RunDir   string `json:"runDir"`
	StateDir string `json:"stateDir"`
}

// Folders returns the two that the configuration names.
func (c Config) Folders() Folders { return Folders{RunDir: c.RunDir, StateDir: c.StateDir} }

// lastGood is a stored format. It has the values and not only the text, which another release may refuse.
type lastGood struct {
	File   string `json:"file"`
	Named  bool   `json:"named"`
	Text   []byte `json:"text"`
	Config Config `json:"config"`
}

// LastGoodPath is where an agent keeps its last good configuration through a boot.
func LastGoodPath(stateDir string) string { return filepath.Join(stateDir, "config.json") }

// NotePath is where an agent notes its folders.
func (f *File) NotePath() string {
	return filepath.Join(filepath.Dir(f.Path), "."+filepath.Base(f.Path)+".folders")
}

// Note returns what belongs at NotePath, or nil if nothing does.
func Note(running Config) []byte {
	if running.Folders() == Default().Folders() {
		return nil
	}
	data, _ := json.Marshal(running.Folders()) // strings always encode
	return data
}

// LastGood returns what belongs at LastGoodPath once the content last read has been applied, or nil if there is no file.
func (f *File) LastGood(running Config) []byte {
	if f.good == nil {
		return nil
	}
	data, _ := json.Marshal(lastGood{File: f.Path, Named: f.named, Text: f.good, Config: running}) // so do numbers and booleans
	return data
}

// Ran returns the last good configuration that an agent had stored when the file was opened.
func (f *File) Ran() (cfg Config, found bool) { return *cmp.Or(f.ran, &Config{}), f.ran != nil }

// recall looks for this file's last good configuration: where the note says, where the file says, and in the default folder.
// A copy that is damaged, or that this user may not read, counts as none.
func (f *File) recall(defaultStateDir string) {
	var noted Folders
	if readJSON(f.NotePath(), &noted) == nil && filepath.IsAbs(noted.RunDir) && filepath.IsAbs(noted.StateDir) {
		f.noted = &noted
	}
	_, err := os.Lstat(f.Path)
	isGone := errors.Is(err, fs.ErrNotExist) // and not merely out of reach
	for _, stateDir := range []string{noted.StateDir, f.salvage().Config.StateDir, defaultStateDir} {
		stored := lastGood{Config: Default()}
		if stateDir == "" || readJSON(LastGoodPath(stateDir), &stored) != nil || stored.File != f.Path {
			continue
		}
		if isGone && stored.Named && !f.named { // it is a pod's, which has a file of its own at that path
			continue
		}
		stored.Config.StateDir = stateDir // the folder may have been moved
		f.good, f.ran = stored.Text, &stored.Config
		return
	}
}

func readJSON[T Folders | lastGood | Config](path string, into *T) error {
	data, err := textfile.Read(path, maxCopySize)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// maxCopySize allows for the file's text, and for JSON that spends six bytes on one.
const maxCopySize = 10 * maxSize

// RunningPath is where an agent keeps the configuration that it runs, as JSON that only its own user may read.
func RunningPath(runDir string) string { return filepath.Join(runDir, ds.Agent, "config.json") }

// LoadRunning returns the configuration that the agent with that runDir runs.
// An agent that has ended leaves its last one behind, until the next boot.
func LoadRunning(runDir string) (Config, error) {
	cfg := Default()
	err := readJSON(RunningPath(runDir), &cfg)
	return cfg, err
}
