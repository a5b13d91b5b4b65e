package device

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/device/evepb"
)

const (
	maxName = 256 // of a UUID
	// maxItem caps a config item, since EVE allows more hours than a Duration holds.
	maxItem = 10 * 365 * 24 * time.Hour
)

// convert checks the values of a config, whichever format it came in.
func convert(config *evepb.EdgeDevConfig) (model.Device, error) {
	baseOS := config.GetBaseos()
	version := strings.TrimSpace(baseOS.GetBaseOsVersion())
	err := cmp.Or(
		checkName("id.uuid", config.GetId().GetUuid()),
		checkVersion(version),
		checkCounter("reboot", config.Reboot),
		checkCounter("shutdown", config.Shutdown),
		checkCounter("baseos.retry_update", baseOS.GetRetryUpdate()),
	)
	if err != nil {
		return model.Device{}, err
	}
	stamp, err := timestamp(config.ConfigTimestamp)
	if err != nil {
		return model.Device{}, err
	}
	return model.Device{
		Known:       true,
		UUID:        strings.TrimSpace(config.GetId().GetUuid()),
		Timestamp:   stamp,
		Maintenance: config.MaintenanceMode,
		Reboot:      optionalCounter(config.Reboot),
		Shutdown:    optionalCounter(config.Shutdown),
		OSVersion:   version,
		Activate:    baseOS.GetActivate(),
		Retry:       uint32(baseOS.GetRetryUpdate().GetCounter()),
		Image:       baseOSImage(config),
		Items: model.ConfigItems{
			DrainTimeout: itemDuration(config, "kubernetes.drain.timeout", time.Hour),
			SkipAfter:    itemDuration(config, "drain.skip.k8sapinotreachable.timeout", time.Second),
		},
	}, nil
}

// isName says whether s is fit for a label, an environment variable and a log.
func isName(s string) bool {
	return len(s) <= maxName && !strings.ContainsFunc(s, unicode.IsControl)
}

func checkName(key, value string) error {
	if !isName(value) {
		return fmt.Errorf("%s is not one line of at most %d bytes", key, maxName)
	}
	return nil
}

func checkVersion(version string) error {
	if err := model.CheckVersion(version); version != "" && err != nil {
		return fmt.Errorf("baseos.base_os_version: %w", err)
	}
	return nil
}

func checkCounter(key string, command *evepb.DeviceOpsCmd) error {
	// Protobuf keeps a counter of the wrong type as an unknown field. It must not read as 0.
	wrongType := command != nil && command.Counter == nil && len(command.ProtoReflect().GetUnknown()) > 0
	if wrongType || command.GetCounter() > math.MaxUint32 {
		return fmt.Errorf("%s.counter must be a whole number from 0 to 4294967295", key)
	}
	return nil
}

func optionalCounter(command *evepb.DeviceOpsCmd) *uint32 {
	if command == nil {
		return nil
	}
	return new(uint32(command.GetCounter()))
}

// itemDuration returns the last good value of a config item, or 0. Like EVE, it ignores a bad one.
func itemDuration(config *evepb.EdgeDevConfig, key string, unit time.Duration) time.Duration {
	var value time.Duration
	for _, item := range config.ConfigItems {
		n, err := strconv.ParseUint(strings.TrimSpace(item.Value), 10, 32)
		if item.Key == key && err == nil && n > 0 {
			value = min(time.Duration(n), maxItem/unit) * unit
		}
	}
	return value
}

// timestamp returns the zero time for a timestamp that is absent or empty.
func timestamp(t *evepb.Timestamp) (time.Time, error) {
	const year10000 = 253402300800
	switch seconds, nanos := t.GetSeconds(), t.GetNanos(); {
	case seconds < 0 || seconds >= year10000 || nanos < 0 || nanos >= int64(time.Second):
		return time.Time{}, errors.New("config_timestamp is not between the years 1970 and 9999")
	case seconds == 0 && nanos == 0:
		return time.Time{}, nil
	default:
		return time.Unix(seconds, nanos).UTC(), nil
	}
}
