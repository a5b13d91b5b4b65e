package device

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/source/device/evepb"
)

// object is a JSON object whose values have not been decoded.
type object map[string]json.RawMessage

// parseJSON reads a JSON EdgeDevConfig, or a ConfigResponse that holds one.
func parseJSON(data []byte) (*evepb.EdgeDevConfig, error) {
	members, err := textfile.JSON[object](data)
	if err != nil {
		return nil, err
	}
	if inner, ok := members["config"]; ok && !hasConfigKey(members) {
		members, err = textfile.JSON[object](inner)
		if err != nil || !hasConfigKey(members) {
			return nil, errNoConfig
		}
	}
	if members["error"] != nil || len(members) > 0 && !hasConfigKey(members) {
		keys := slices.Sorted(maps.Keys(members))
		return nil, fmt.Errorf("not a device config, maybe an error page: its keys are %.30q", keys[:min(len(keys), 5)])
	}
	config := &evepb.EdgeDevConfig{}
	text, err := normalize(members, config.ProtoReflect().Descriptor())
	if err != nil {
		return nil, err
	}
	if err := protojson.Unmarshal(text, config); err != nil {
		return nil, protoError(err)
	}
	return config, nil
}

// hasConfigKey says whether members has any of the usual keys of EVE's EdgeDevConfig.
func hasConfigKey(members object) bool {
	usual := strings.Fields(`id reboot shutdown configitems maintenancemode configtimestamp baseos base backup
		apps networks datastores systemadapterlist deviceiolist networkinstances contentinfo volumes
		vlans bonds cluster devicename controllerepoch`)
	for key := range members {
		if slices.Contains(usual, fold(key)) {
			return true
		}
	}
	return false
}

// fold makes the spellings of a key equal: base_os_version, baseOsVersion, BaseOSVersion.
func fold(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "")) }

// normalize keeps the members that are fields of message, and respells them as
// protojson wants them. protojson alone would skip a key in another case.
func normalize(members object, message protoreflect.MessageDescriptor) (json.RawMessage, error) {
	fields := map[string]protoreflect.FieldDescriptor{}
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		fields[fold(field.JSONName())] = field
	}
	known := object{}
	var unknown []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		field, ok := fields[fold(key)]
		if !ok {
			unknown = append(unknown, key)
			continue
		}
		value, err := normalizeValue(members[key], field)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.Name(), err)
		}
		known[field.JSONName()] = value
	}
	// A misspelt counter would read as 0, which is a change, and so an order.
	if fields["counter"] != nil && known["counter"] == nil && len(unknown) > 0 {
		return nil, fmt.Errorf(`it has the unknown key %.30q and no "counter"`, unknown[0])
	}
	return json.Marshal(known)
}

func normalizeValue(value json.RawMessage, field protoreflect.FieldDescriptor) (json.RawMessage, error) {
	isNull := string(value) == "null"
	switch {
	case isNull && field.Name() == "counter": // it would read as 0 too
		return nil, errors.New("expected a whole number, found null")
	case field.Name() == "desired_state", field.Name() == "ops_time": // they have no effect, so no value is wrong
		return json.RawMessage("null"), nil
	case field.Enum() != nil:
		return normalizeEnum(value, field.Enum()), nil
	case isNull, field.Message() == nil:
		return value, nil
	case field.Name() == "config_items":
		return normalizeItems(value)
	case field.Name() == "content_info":
		return normalizeList(value, &evepb.ContentTree{})
	case field.Name() == "datastores":
		return normalizeList(value, &evepb.Datastore{})
	case field.Name() == "config_timestamp" && value[0] == '"':
		return normalizeTime(unquote(value))
	}
	var members object
	if json.Unmarshal(value, &members) != nil {
		return nil, fmt.Errorf("expected an object, found %.30q", value)
	}
	return normalize(members, field.Message())
}

// normalizeItems turns each value into a string. Like EVE, it ignores a bad item.
func normalizeItems(list json.RawMessage) (json.RawMessage, error) {
	var written []struct {
		Key   string
		Value json.RawMessage
	}
	if list[0] != '[' {
		return nil, errors.New("expected a list")
	}
	_ = json.Unmarshal(list, &written) // an item of the wrong type is left without a key
	var items []*evepb.ConfigItem
	for _, item := range written {
		if item.Key != "" {
			items = append(items, &evepb.ConfigItem{Key: item.Key, Value: strings.TrimSuffix(unquote(item.Value), ".0")})
		}
	}
	return json.Marshal(items)
}

// normalizeList respells a list of messages like entry: content trees or datastores. Most of
// them serve apps, so it drops a bad one, which then fails only an update that needs it.
func normalizeList(list json.RawMessage, entry proto.Message) (json.RawMessage, error) {
	var written []object
	_ = json.Unmarshal(list, &written) // what is no object is left empty
	var good []json.RawMessage
	for _, members := range written {
		text, err := normalize(members, entry.ProtoReflect().Descriptor())
		if err == nil && protojson.Unmarshal(text, entry) == nil {
			good = append(good, text)
		}
	}
	return json.Marshal(good)
}

// normalizeEnum turns a name, in any case, into its number. A name that the subset lacks reads as 0.
func normalizeEnum(value json.RawMessage, enum protoreflect.EnumDescriptor) json.RawMessage {
	written := unquote(value)
	number, _ := strconv.ParseInt(written, 10, 32)
	for i := range enum.Values().Len() {
		if known := enum.Values().Get(i); strings.EqualFold(string(known.Name()), written) {
			number = int64(known.Number())
		}
	}
	return strconv.AppendInt(nil, number, 10)
}

// normalizeTime turns RFC 3339 into seconds and nanos. It also takes what scripts
// write: a space for the T, and an offset with no colon.
func normalizeTime(text string) (json.RawMessage, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return json.Marshal(&evepb.Timestamp{Seconds: t.Unix(), Nanos: int64(t.Nanosecond())})
		}
	}
	return nil, fmt.Errorf("%.40q is not an RFC 3339 time, such as 2026-01-31T22:00:00Z", text)
}

// unquote returns the content of a JSON string, and any other value as it is written.
func unquote(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text)
	return text
}
