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
	"github.com/zedkube/zedkube/internal/phrase"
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
	if err := setFields(config.ProtoReflect(), members); err != nil {
		return nil, err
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

// setFields reads the members that are fields of message. protojson alone would skip a key in another case.
func setFields(message protoreflect.Message, members object) error {
	fields := map[string]protoreflect.FieldDescriptor{}
	for i := range message.Descriptor().Fields().Len() {
		field := message.Descriptor().Fields().Get(i)
		fields[fold(field.JSONName())] = field
	}
	var unknown []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		field, ok := fields[fold(key)]
		if !ok {
			unknown = append(unknown, key)
			continue
		}
		message.Clear(field) // of two spellings, the last counts
		if err := setField(message, field, members[key]); err != nil {
			return fmt.Errorf("%s: %w", field.Name(), err)
		}
	}
	// A misspelt counter would read as 0, which is a change, and so an order.
	if counter := fields["counter"]; counter != nil && !message.Has(counter) && len(unknown) > 0 {
		return fmt.Errorf(`it has the unknown key %.30q and no "counter"`, unknown[0])
	}
	return nil
}

func setField(message protoreflect.Message, field protoreflect.FieldDescriptor, value json.RawMessage) error {
	switch isNull := string(value) == "null"; {
	case isNull && field.Name() == "counter": // it would read as 0 too
		return errors.New("expected a whole number, found null")
	case isNull, field.Name() == "desired_state", field.Name() == "ops_time": // these two have no effect, so no value is wrong
		return nil
	case field.Enum() != nil:
		message.Set(field, protoreflect.ValueOfEnum(enumNumber(unquote(value), field.Enum())))
		return nil
	case field.Message() == nil:
		return setScalar(message, field, value)
	case field.Name() == "config_items":
		return appendItems(message.Mutable(field).List(), value)
	case field.IsList():
		appendEntries(message.Mutable(field).List(), value)
		return nil
	case field.Name() == "config_timestamp" && value[0] == '"':
		stamp, err := parseTime(unquote(value))
		if err == nil {
			message.Set(field, protoreflect.ValueOfMessage(stamp.ProtoReflect()))
		}
		return err
	}
	var members object
	if json.Unmarshal(value, &members) != nil {
		return fmt.Errorf("expected an object, found %.30q", value)
	}
	return setFields(message.Mutable(field).Message(), members)
}

// setScalar leaves a value to protojson, which also takes a number in quotes.
func setScalar(message protoreflect.Message, field protoreflect.FieldDescriptor, value json.RawMessage) error {
	alone := message.New().Interface()
	if protojson.Unmarshal(fmt.Appendf(nil, "{%q: %s}", field.JSONName(), value), alone) != nil {
		return fmt.Errorf("expected a %s, found %.30s", field.Kind(), phrase.Line(string(value)))
	}
	proto.Merge(message.Interface(), alone)
	return nil
}

// appendItems turns each value into a string. Like EVE, it ignores a bad item.
func appendItems(items protoreflect.List, value json.RawMessage) error {
	var written []struct {
		Key   string
		Value json.RawMessage
	}
	if value[0] != '[' {
		return errors.New("expected a list")
	}
	_ = json.Unmarshal(value, &written) // an item of the wrong type is left without a key
	for _, w := range written {
		item := &evepb.ConfigItem{Key: w.Key, Value: strings.TrimSuffix(unquote(w.Value), ".0")}
		items.Append(protoreflect.ValueOfMessage(item.ProtoReflect()))
	}
	return nil
}

// appendEntries reads content trees or datastores. Most of them serve apps, so it
// drops a bad one, which then fails only an update that needs it.
func appendEntries(list protoreflect.List, value json.RawMessage) {
	var written []object
	_ = json.Unmarshal(value, &written) // what is no object is left empty
	for _, members := range written {
		if entry := list.NewElement(); setFields(entry.Message(), members) == nil {
			list.Append(entry)
		}
	}
}

// enumNumber takes a number, or a name in any case. A name that the subset lacks reads as 0.
func enumNumber(written string, enum protoreflect.EnumDescriptor) protoreflect.EnumNumber {
	for i := range enum.Values().Len() {
		if known := enum.Values().Get(i); strings.EqualFold(string(known.Name()), written) {
			return known.Number()
		}
	}
	number, _ := strconv.ParseInt(written, 10, 32)
	return protoreflect.EnumNumber(number)
}

// parseTime reads RFC 3339. It also takes what scripts write: a space for the T, and an offset with no colon.
func parseTime(text string) (*evepb.Timestamp, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return &evepb.Timestamp{Seconds: t.Unix(), Nanos: int64(t.Nanosecond())}, nil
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
