package config

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// maxCopySize allows for the file's text, and for JSON that spends six bytes on one.
const maxCopySize = 10 * maxSize

// RunningPath is where an agent keeps the configuration that it runs, as JSON that only its own user may read.
func RunningPath(runDir string) string { return filepath.Join(runDir, ds.Agent, "config.json") }

// LoadRunning returns the configuration that the agent with that runDir runs.
// An agent that has ended leaves its last one behind, until the next boot.
func LoadRunning(runDir string) (Config, error) {
	data, err := textfile.Read(RunningPath(runDir), maxCopySize)
	if err != nil {
		return Config{}, err
	}
	cfg := Default()
	if err := json.Unmarshal(data, &cfg); err != nil {
		return Config{}, fmt.Errorf("%s: %w", RunningPath(runDir), err)
	}
	return cfg, nil
}
