package eve

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

const maxSettingsSize = 1 << 20

// Settings are what zedkube takes from EVE's zedagent. Zero means not set.
type Settings struct {
	Items    model.ConfigItems
	DeviceID string
	// Refused names a setting that an untrusted user could have written.
	Refused model.Problem
}

type configItemValueMap struct {
	GlobalSettings struct {
		DrainHours  configItem `json:"kubernetes.drain.timeout"`
		SkipSeconds configItem `json:"drain.skip.k8sapinotreachable.timeout"`
	}
}

type configItem struct{ IntValue uint32 }

type edgeNodeInfo struct{ DeviceID string }

// EVE's defaults, and the DeviceID that it has before the controller gives one.
const (
	defaultDrainHours  = 24
	defaultSkipSeconds = 300
	nilUUID            = "00000000-0000-0000-0000-000000000000"
)

// WatchSettings reports zedagent's settings after the first scan and whenever
// they differ, until ctx ends. What cannot be read keeps its last value.
func WatchSettings(ctx context.Context, users trust.Users, runDir string, report func(Settings)) error {
	itemsTopic := pubsub.Topic{Root: runDir, Agent: "zedagent", Name: "ConfigItemValueMap"}
	infoTopic := pubsub.Topic{Root: runDir, Agent: "zedagent", Name: "EdgeNodeInfo"}
	var current Settings
	var last *Settings
	scan := func(ctx context.Context, sub *subscriber) {
		current.Refused = cmp.Or(
			refresh(ctx, sub, itemsTopic, parseItems, &current.Items),
			refresh(ctx, sub, infoTopic, parseDeviceID, &current.DeviceID),
		)
	}
	return watchTopics(ctx, users, []pubsub.Topic{itemsTopic, infoTopic}, scan, func() {
		if last == nil || *last != current {
			last = new(current)
			report(current)
		}
	})
}

// ReadSettings returns what WatchSettings would report first.
func ReadSettings(ctx context.Context, users trust.Users, runDir string) (Settings, error) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	var settings Settings
	err := WatchSettings(watching, users, runDir, func(first Settings) {
		settings = first
		stop()
	})
	return settings, cmp.Or(err, ctx.Err())
}

// refresh stores a topic's value, or the zero value if it has none that counts. After any other fault it stores nothing.
func refresh[T any](ctx context.Context, sub *subscriber, t pubsub.Topic, parse func([]byte) (T, error), into *T) (refused model.Problem) {
	value, f := read(ctx, sub, t, maxSettingsSize, parse)
	if f != nil && isRefusal(f.err) {
		refused = f.problem(source)
	}
	switch {
	case value != nil:
		*into = *value
	case f == nil || isRefusal(f.err):
		*into = *new(T)
	}
	return refused
}

func parseItems(data []byte) (model.ConfigItems, error) {
	m, err := textfile.JSON[configItemValueMap](data)
	return model.ConfigItems{
		DrainTimeout: m.GlobalSettings.DrainHours.duration(time.Hour, defaultDrainHours),
		SkipAfter:    m.GlobalSettings.SkipSeconds.duration(time.Second, defaultSkipSeconds),
	}, err
}

// duration is 0 for EVE's default, which the map holds whether or not anyone chose it.
func (c configItem) duration(unit time.Duration, standard uint32) time.Duration {
	if c.IntValue == standard {
		return 0
	}
	return min(time.Duration(c.IntValue), math.MaxInt64/unit) * unit
}

func parseDeviceID(data []byte) (string, error) {
	info, err := textfile.JSON[edgeNodeInfo](data)
	if info.DeviceID == nilUUID {
		return "", err
	}
	return info.DeviceID, err
}
