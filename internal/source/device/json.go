package device

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

// jsonConfig takes both dialects: the names of the .proto files, and protojson's camel case.
type jsonConfig struct {
	ID struct {
		UUID string `json:"uuid"`
	} `json:"id"`
	Reboot           *jsonCommand `json:"reboot"`
	Shutdown         *jsonCommand `json:"shutdown"`
	Items            jsonItems    `json:"configItems"`
	Maintenance      bool         `json:"maintenance_mode"`
	MaintenanceCamel bool         `json:"maintenanceMode"`
	Timestamp        jsonTime     `json:"config_timestamp"`
	TimestampCamel   jsonTime     `json:"configTimestamp"`
	BaseOS           struct {
		Activate     bool        `json:"activate"`
		Version      string      `json:"base_os_version"`
		VersionCamel string      `json:"baseOsVersion"`
		Retry        jsonCommand `json:"retry_update"`
		RetryCamel   jsonCommand `json:"retryUpdate"`
	} `json:"baseos"`
}

// configKeys are keys of EdgeDevConfig, folded. An object with none of them is
// something else, most often an error page.
const configKeys = " id reboot shutdown configitems maintenancemode configtimestamp baseos base backup" +
	" apps networks datastores systemadapterlist deviceiolist networkinstances contentinfo volumes" +
	" vlans bonds cluster devicename controllerepoch "

func fold(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "")) }

func parseJSON(data []byte) (model.Device, error) {
	keys, err := textfile.JSON[map[string]skipped](data)
	if err != nil {
		return model.Device{}, err
	}
	if _, ok := keys["config"]; ok && !hasConfigKey(keys) {
		return parseResponse(data)
	}
	if err := checkKeys(keys); err != nil {
		return model.Device{}, err
	}
	c, err := textfile.JSON[jsonConfig](data)
	return c.device(), err
}

type jsonResponse[T any] struct {
	Config T `json:"config"`
}

func parseResponse(data []byte) (model.Device, error) {
	keys, err := textfile.JSON[jsonResponse[map[string]skipped]](data)
	if err != nil {
		return model.Device{}, err
	}
	if !hasConfigKey(keys.Config) {
		return model.Device{}, errNoConfig
	}
	response, err := textfile.JSON[jsonResponse[jsonConfig]](data)
	return response.Config.device(), err
}

func hasConfigKey(keys map[string]skipped) bool {
	for key := range keys {
		if !strings.Contains(key, " ") && strings.Contains(configKeys, " "+fold(key)+" ") {
			return true
		}
	}
	return false
}

func checkKeys(keys map[string]skipped) error {
	if _, failure := keys["error"]; !failure && (len(keys) == 0 || hasConfigKey(keys)) {
		return nil
	}
	names := slices.Sorted(maps.Keys(keys))
	return fmt.Errorf("not a device config, maybe an error page: its keys are %.30q", names[:min(len(names), 5)])
}

func (c jsonConfig) device() model.Device {
	return model.Device{
		UUID:        c.ID.UUID,
		Timestamp:   time.Time(cmp.Or(c.Timestamp, c.TimestampCamel)),
		Maintenance: c.Maintenance || c.MaintenanceCamel,
		Reboot:      (*uint32)(c.Reboot),
		Shutdown:    (*uint32)(c.Shutdown),
		OSVersion:   cmp.Or(c.BaseOS.Version, c.BaseOS.VersionCamel),
		Activate:    c.BaseOS.Activate,
		Retry:       uint32(cmp.Or(c.BaseOS.Retry, c.BaseOS.RetryCamel)),
		Items:       model.ConfigItems(c.Items),
	}
}

// skipped is a value of which only the key matters.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// jsonCommand is the counter of a DeviceOpsCmd.
type jsonCommand uint32

func (c *jsonCommand) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return errors.New(`wrong type: expected an object, such as {"counter": 1}`)
	}
	var counter json.RawMessage
	var unknown []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		switch fold(key) {
		case "counter":
			counter = members[key]
		case "desiredstate", "opstime":
		default:
			unknown = append(unknown, key)
		}
	}
	if counter == nil {
		// A misspelt counter would read as 0, which is a change, and so an order.
		if len(unknown) > 0 {
			return fmt.Errorf(`it has the unknown key %.30q and no "counter"`, unknown[0])
		}
		return nil
	}
	n, err := strconv.ParseUint(digits(counter), 10, 32)
	if err != nil {
		return fmt.Errorf("the counter must be a whole number from 0 to 4294967295, not %.30q", unquote(counter))
	}
	*c = jsonCommand(n)
	return nil
}

func unquote(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // anything but a string stays as it is written
	return text
}

// digits returns a number without the quotes or the .0 that some writers add.
func digits(value json.RawMessage) string {
	return strings.TrimSuffix(strings.TrimSpace(unquote(value)), ".0")
}

// jsonTime is RFC 3339 text, or seconds and nanos.
type jsonTime time.Time

func (t *jsonTime) UnmarshalJSON(data []byte) error {
	var seconds, nanos int64
	if data[0] == '"' {
		parsed, err := parseTime(unquote(data))
		if err != nil {
			return err
		}
		seconds, nanos = parsed.Unix(), int64(parsed.Nanosecond())
	} else {
		parts := struct{ Seconds, Nanos json.RawMessage }{[]byte("0"), []byte("0")}
		shapeErr := json.Unmarshal(data, &parts)
		var secondsErr, nanosErr error
		seconds, secondsErr = strconv.ParseInt(digits(parts.Seconds), 10, 64)
		nanos, nanosErr = strconv.ParseInt(digits(parts.Nanos), 10, 64)
		if cmp.Or(shapeErr, secondsErr, nanosErr) != nil {
			return errors.New("expected an RFC 3339 time, or an object of whole seconds and nanos")
		}
	}
	value, err := timestamp(seconds, nanos)
	*t = jsonTime(value)
	return err
}

// parseTime also takes what scripts write for RFC 3339: a space for the T, and
// an offset with no colon. A time with no zone is ambiguous, and stays an error.
func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Parse(time.RFC3339, text)
}

// jsonItems keeps the two items that matter, however long the list is.
type jsonItems model.ConfigItems

func (items *jsonItems) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != nil && open != json.Delim('[') {
		return errors.New("wrong type: expected a list")
	}
	for dec.More() {
		var item struct {
			Key   string
			Value json.RawMessage
		}
		if dec.Decode(&item) == nil { // data is valid JSON, so only a type can be wrong
			setItem((*model.ConfigItems)(items), item.Key, digits(item.Value))
		}
	}
	return nil
}
