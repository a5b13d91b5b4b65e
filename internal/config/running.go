package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/zedkube/zedkube/internal/host/textfile"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RunningPath is where an agent keeps the configuration that it runs, as JSON that only its own user may read.
func RunningPath(runDir string) string { return filepath.Join(runDir, ds.Agent, "config.json") }

// LoadRunning returns the configuration that the agent with that runDir runs.
// An agent that has ended leaves its last one behind, until the next boot.
func LoadRunning(runDir string) (Config, error) {
	const limit = 8 * maxSize // JSON may spend six bytes on one
	data, err := textfile.Read(RunningPath(runDir), limit)
	if err != nil {
		return Config{}, err
	}
	cfg := Default()
	if err := json.Unmarshal(data, &cfg); err != nil {
		return Config{}, fmt.Errorf("%s: %w", RunningPath(runDir), err)
	}
	return cfg, nil
}

// OpenLastGood is Open, but if the file has a mistake, it returns the configuration that an agent last ran.
func OpenLastGood(path string) (*File, Config, error) {
	file, cfg, mistake := Open(path)
	if mistake == nil {
		return file, cfg, nil
	}
	folders, err := SalvageFolders(path)
	if err != nil {
		return nil, Config{}, mistake
	}
	cfg, err = LoadRunning(folders.RunDir)
	if err != nil || file == nil {
		return nil, Config{}, mistake
	}
	// An agent in a pod may have seen these at other paths.
	cfg.RunDir = folders.RunDir
	cfg.StateDir = folders.StateDir
	return file, cfg, nil
}

// Folders are where a command finds the agent on this host.
type Folders struct{ RunDir, StateDir string }

var (
	folderWord = regexp.MustCompile(`(?im)^[^#\n]*\b(run|state)[-_]?dir`)
	folderLine = regexp.MustCompile(`(?m)^["']?(runDir|stateDir)["']?[ \t]*:[ \t]+[^\s#].*$`)
)

// SalvageFolders tells the folders from a file that Load refuses. It fails if the
// mistake may be in their own keys.
func SalvageFolders(path string) (Folders, error) {
	path = cmp.Or(path, DefaultPath)
	text, err := textfile.ReadText(path, maxSize)
	if err != nil {
		return Folders{}, err
	}
	relevant, err := folderKeys(text)
	if err != nil {
		return Folders{}, err
	}
	cfg, err := Parse(path, relevant)
	return Folders{RunDir: cfg.RunDir, StateDir: cfg.StateDir}, err
}

// folderKeys returns a document with only runDir and stateDir. If the text is no YAML, it goes by its lines.
func folderKeys(text []byte) (document []byte, err error) {
	found := 0
	if keys, err := readOutline(text); err == nil {
		for _, e := range keys {
			if e.key == "runDir" || e.key == "stateDir" {
				document = fmt.Appendf(document, "%s: %q\n", e.key, cmp.Or(e.value.Alias, e.value).Value)
				found++
			}
		}
	} else {
		for _, line := range folderLine.FindAll(text, -1) {
			document = fmt.Appendf(document, "%s\n", line)
			found++
		}
	}
	if len(folderWord.FindAll(text, -1)) > found {
		return nil, errors.New("runDir or stateDir is misspelt or misplaced")
	}
	return document, nil
}
