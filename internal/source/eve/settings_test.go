package eve

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

func itemMap(hours, seconds uint32) string {
	item := func(key string, value uint32) string {
		return fmt.Sprintf(`%q:{"Key":%[1]q,"ItemType":1,"IntValue":%d,"StrValue":"","BoolValue":false,"TriStateValue":0}`, key, value)
	}
	return `{"GlobalSettings":{` + item("kubernetes.drain.timeout", hours) + "," + item("timer.config.interval", 60) + "," +
		item("drain.skip.k8sapinotreachable.timeout", seconds) + `},"AgentSettings":{}}`
}

func TestSettingsByFileAndSocket(t *testing.T) {
	const id = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
	root := t.TempDir()
	next := watch(t, root, WatchSettings)
	require.Zero(t, next())

	info := filepath.Join(root, "zedagent/EdgeNodeInfo/global.json")
	write(t, info, `{"DeviceName":"n1","DeviceID":"`+id+`"}`)
	require.Equal(t, Settings{DeviceID: id}, next())

	write(t, info, "{") // keeps the last value
	p := newPeer(t, root, "zedagent", "ConfigItemValueMap")
	p.answer(itemMap(2, 300))
	require.Equal(t, Settings{Items: model.ConfigItems{DrainTimeout: 2 * time.Hour}, DeviceID: id}, next())
	p.update(itemMap(24, 30))
	require.Equal(t, Settings{Items: model.ConfigItems{SkipAfter: 30 * time.Second}, DeviceID: id}, next())

	require.NoError(t, p.conn.Close()) // and so does this
	require.NoError(t, os.Remove(info))
	require.Equal(t, Settings{Items: model.ConfigItems{SkipAfter: 30 * time.Second}}, next())
}

func TestSettingsAtTheirEdges(t *testing.T) {
	items, err := parseItems([]byte(itemMap(1<<32-1, 0)))
	require.NoError(t, err)
	assert.Greater(t, items.DrainTimeout, 200*365*24*time.Hour, "EVE's maximum must not wrap")
	assert.Zero(t, items.SkipAfter)

	id, err := parseDeviceID([]byte(`{"DeviceID":"00000000-0000-0000-0000-000000000000"}`))
	require.NoError(t, err)
	assert.Empty(t, id)
}
