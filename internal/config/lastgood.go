package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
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

// past is what earlier agents have left about a file.
type past struct {
	folders *Folders // nil without a note
	config  *Config  // nil without a last good one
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
func (f *File) Ran() (cfg Config, found bool) {
	if f.past.config == nil {
		return Config{}, false
	}
	return *f.past.config, true
}

// recall looks for this file's last good configuration: where the note says, where the file says, and in the default folder.
func (f *File) recall(defaultStateDir string) {
	var noted Folders
	if readJSON(f.NotePath(), &noted) && filepath.IsAbs(noted.RunDir) && filepath.IsAbs(noted.StateDir) {
		f.past.folders = &noted
	}
	_, err := os.Lstat(f.Path)
	isGone := errors.Is(err, fs.ErrNotExist) // and not merely out of reach
	for _, stateDir := range []string{noted.StateDir, f.salvage().Config.StateDir, defaultStateDir} {
		stored := lastGood{Config: Default()}
		if stateDir == "" || !readJSON(LastGoodPath(stateDir), &stored) || stored.File != f.Path {
			continue
		}
		if isGone && stored.Named && !f.named { // it is a pod's, which has a file of its own at that path
			continue
		}
		stored.Config.StateDir = stateDir // the folder may have been moved
		f.good, f.past.config = stored.Text, &stored.Config
		return
	}
}

// readJSON takes a copy that is damaged, or that this user may not read, for none.
func readJSON[T Folders | lastGood](path string, into *T) bool {
	data, err := textfile.Read(path, maxCopySize)
	return err == nil && json.Unmarshal(data, into) == nil
}

// Fallback returns what to go by while the file has a mistake: the last good
// configuration, else the one that an agent has run in this boot, else what can be salvaged.
func (f *File) Fallback() Fallback {
	if cfg, found := f.Ran(); found {
		return Fallback{Config: cfg}
	}
	salvaged := f.salvage()
	if noted := f.past.folders; noted != nil {
		salvaged.Config.RunDir, salvaged.Config.StateDir = noted.RunDir, noted.StateDir
	}
	if !salvaged.HasFolders() {
		return salvaged
	}
	cfg, err := LoadRunning(salvaged.Config.RunDir)
	if err != nil {
		return salvaged
	}
	// An agent in a pod may have seen these at other paths.
	cfg.RunDir, cfg.StateDir = salvaged.Config.RunDir, salvaged.Config.StateDir
	return Fallback{Config: cfg}
}
