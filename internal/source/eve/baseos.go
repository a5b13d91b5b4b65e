package eve

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/host/trust"
)

// updateAgent withdraws its request only after a failed drain, and not when its update has been called off.
const updateAgent = "baseosmgr"

// The topics that show whether it still needs the drain, below runDir. Each key is a file.
const (
	baseOSConfigs = "zedagent/BaseOsConfig"
	baseOSStates  = "baseosmgr/BaseOsStatus"
	nodeAgents    = "nodeagent/NodeAgentStatus"
)

type baseOSConfig struct {
	ContentTreeUUID string
	Activate        bool
}

type baseOSStatus struct {
	ContentTreeUUID string
	Activated       bool // it is the running version
	PartitionState  string
	Error           string
}

type nodeAgentStatus struct{ DeviceReboot bool }

func baseOSPatterns(runDir string) (patterns []string) {
	for _, topic := range []string{baseOSConfigs, baseOSStates, nodeAgents} {
		patterns = append(patterns, filepath.Join(runDir, topic), filepath.Join(runDir, topic, "*"))
	}
	return patterns
}

// updateIsCalledOff reports whether EVE has no version left to activate, and no reboot on its way.
// What cannot be read is no evidence of that. Should baseosmgr need a drain again, it asks anew.
func updateIsCalledOff(users trust.Users, runDir string) bool {
	// The order is that in which an activation reaches the topics, so that it is seen in one of them.
	configs, configsRead := readKeys[baseOSConfig](users, filepath.Join(runDir, baseOSConfigs))
	states, statesRead := readKeys[baseOSStatus](users, filepath.Join(runDir, baseOSStates))
	agents, agentsRead := readKeys[nodeAgentStatus](users, filepath.Join(runDir, nodeAgents))

	awaitsDrain := slices.ContainsFunc(configs, func(c baseOSConfig) bool {
		hasEnded := func(s baseOSStatus) bool {
			return s.ContentTreeUUID == c.ContentTreeUUID && (s.Activated || s.Error != "")
		}
		return c.Activate && !slices.ContainsFunc(states, hasEnded)
	})
	reboots := slices.ContainsFunc(states, func(s baseOSStatus) bool { return s.PartitionState == "updating" }) ||
		slices.ContainsFunc(agents, func(a nodeAgentStatus) bool { return a.DeviceReboot })
	return configsRead && statesRead && agentsRead && !awaitsDrain && !reboots
}

// readKeys returns the values in a topic's folder, which EVE makes when the publisher starts.
func readKeys[T baseOSConfig | baseOSStatus | nodeAgentStatus](users trust.Users, folder string) (values []T, ok bool) {
	if _, err := users.Stat(folder); err != nil {
		return nil, false
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, false
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		data, err := users.Read(filepath.Join(folder, entry.Name()), maxSettingsSize)
		if err != nil {
			return nil, false
		}
		value, err := textfile.JSON[T](data)
		if err != nil {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}
