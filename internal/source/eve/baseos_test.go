package eve

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	configFile    = "zedagent/BaseOsConfig/new.json"
	statusFile    = "baseosmgr/BaseOsStatus/new.json"
	nodeAgentFile = "nodeagent/NodeAgentStatus/nodeagent.json"
	activated     = `{"BaseOsVersion":"2.0","ContentTreeUUID":"new","RetryUpdateCounter":0,"Activate":true}`
	deactivated   = `{"BaseOsVersion":"2.0","ContentTreeUUID":"new","RetryUpdateCounter":0,"Activate":false}`
)

// awaitingDrain is the run folder of an EVE whose update waits for the drain.
func awaitingDrain(t *testing.T) (root string) {
	root = t.TempDir()
	write(t, filepath.Join(root, configFile), activated)
	write(t, filepath.Join(root, "zedagent/BaseOsConfig/restarted"), "1")
	write(t, filepath.Join(root, statusFile), `{"ContentTreeUUID":"new","Activated":false,"PartitionState":"unused","Error":""}`)
	write(t, filepath.Join(root, nodeAgentFile), `{"Name":"nodeagent","DeviceReboot":false}`)
	write(t, requestFile(root, "baseosmgr"), updateRequest)
	return root
}

func TestWhenAnUpdateIsCalledOff(t *testing.T) {
	type files map[string]string // an empty one is removed
	for name, test := range map[string]struct {
		changes   files
		calledOff bool
	}{
		"it waits":                       {nil, false},
		"activate is cleared":            {files{configFile: deactivated}, true},
		"baseos is removed":              {files{configFile: "", statusFile: ""}, true},
		"the running version is ordered": {files{statusFile: `{"ContentTreeUUID":"new","Activated":true}`}, true},
		"it has failed":                  {files{statusFile: `{"ContentTreeUUID":"new","Error":"wrong version"}`}, true},
		"another version is ordered":     {files{configFile: "", "zedagent/BaseOsConfig/next.json": `{"ContentTreeUUID":"next","Activate":true}`}, false},
		"the partition is written":       {files{configFile: deactivated, statusFile: `{"PartitionState":"updating"}`}, false},
		"the reboot has begun":           {files{configFile: "", statusFile: "", nodeAgentFile: `{"DeviceReboot":true}`}, false},
		"the config cannot be read":      {files{configFile: `{"Activate":`}, false},
		"no zedagent publishes":          {files{"zedagent": ""}, false},
	} {
		root := awaitingDrain(t)
		for path, text := range test.changes {
			require.NoError(t, os.RemoveAll(filepath.Join(root, path)))
			if text != "" {
				write(t, filepath.Join(root, path), text)
			}
		}
		assert.Equal(t, test.calledOff, updateIsCalledOff(nil, root), name)
	}
}

func TestAnUpdateThatIsCalledOffWithdrawsOnlyItsOwnRequest(t *testing.T) {
	root := awaitingDrain(t)
	write(t, requestFile(root, "zedagent"), rebootRequest)
	next := watch(t, root, WatchRequests)
	both := next()
	require.Len(t, both.Requests, 2)

	write(t, filepath.Join(root, configFile), deactivated)
	require.Equal(t, rebootFeed(), next())
	write(t, filepath.Join(root, configFile), activated)
	require.Equal(t, both, next())
}
