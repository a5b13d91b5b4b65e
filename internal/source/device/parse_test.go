package device

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/model"
)

const (
	uuid = "6b1f0c1e-52a7-4c5e-9d7b-0c3f6a8e2d41"

	edenJSON = `{"id": {"uuid": "` + uuid + `", "version": "4"}, "apps": [{"displayname": "x"}],
"reboot": {"counter": 8, "desiredState": true}, "shutdown": {}, "maintenance_mode": true,
"baseos": {"base_os_version": "14.5", "activate": true, "retry_update": {"counter": 2}},
"configItems": [{"key": "kubernetes.drain.timeout", "value": "3"}, 7, {"key": "kubernetes.drain.timeout", "value": "soon"},
  {"key": "drain.skip.k8sapinotreachable.timeout", "value": 90}],
"config_timestamp": {"seconds": 1767225600, "nanos": 5}}`

	protoJSON = `{"id": {"uuid": "` + uuid + `"}, "reboot": {"counter": "8"}, "shutdown": {"desiredState": true},
"maintenanceMode": true, "baseos": {"baseOsVersion": "14.5", "activate": true, "retryUpdate": {"counter": 2.0}},
"configItems": [{"key": "kubernetes.drain.timeout", "value": "3"}, {"key": "drain.skip.k8sapinotreachable.timeout", "value": "90"}],
"configTimestamp": "2026-01-01T01:00:00.000000005+01:00"}`
)

// sub and num encode one protobuf field.
func sub(n protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, n, protowire.BytesType), strings.Join(parts, "")))
}

func num(n protowire.Number, v uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.VarintType), v))
}

func protobuf() string {
	return sub(1, sub(1, uuid), sub(2, "4")) + sub(4, "skipped") + sub(9, num(2, 8), num(3, 1)) +
		sub(11, sub(1, "kubernetes.drain.timeout"), sub(2, "3")) + sub(11) +
		sub(11, sub(1, "drain.skip.k8sapinotreachable.timeout"), sub(2, "90")) + num(24, 1) +
		sub(26, sub(2, num(2, 2)), num(3, 1), sub(4, "14.5")) + sub(34) + sub(40, num(1, 1767225600), num(2, 5))
}

func TestEveryFormatGivesTheSameDevice(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edenJSON)
	require.NoError(t, err)
	want := model.Device{
		Known: true, UUID: uuid, Timestamp: time.Date(2026, 1, 1, 0, 0, 0, 5, time.UTC), Maintenance: true,
		Reboot: new(uint32(8)), Shutdown: new(uint32(0)), OSVersion: "14.5", Activate: true, Retry: 2,
		Items: model.ConfigItems{DrainTimeout: 3 * time.Hour, SkipAfter: 90 * time.Second},
	}
	for name, data := range map[string]string{
		"eden": edenJSON, "protojson": protoJSON, "UTF-16": wide,
		"BOM and CRLF":           "\ufeff" + strings.ReplaceAll(edenJSON, "\n", "\r\n"),
		"time from a script":     strings.NewReplacer("01T01", "01 01", "+01:00", "+0100").Replace(protoJSON),
		"keys in another case":   strings.NewReplacer("reboot", "Reboot", "counter", "Counter", "baseOsV", "baseOSV", "uuid", "UUID").Replace(protoJSON),
		"protojson, proto names": strings.NewReplacer("configTimestamp", "config_timestamp", "configItems", "config_items").Replace(protoJSON),
		"quoted seconds":         strings.NewReplacer("config_timestamp", "configTimestamp", "1767225600", `"1767225600"`).Replace(edenJSON),
		"more in a command":      strings.Replace(edenJSON, `"desiredState": true`, `"desiredState": 1, "opsTime": 2, "by": "me"`, 1),
		"JSON response":          `{"config": ` + protoJSON + `, "configHash": "h"}`,
		"protobuf":               protobuf(),
		"response":               sub(1, protobuf()) + sub(2, "hash"),
		"response, no hash":      sub(1, protobuf()),
	} {
		got, err := Parse([]byte(data))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestSmallConfigs(t *testing.T) {
	braced := sub(1, sub(1, uuid), sub(2, strings.Repeat("v", 83)))
	require.Equal(t, "\n{", braced[:2])
	for data, want := range map[string]model.Device{
		`{}`:                                  {},
		`{"reboot": null, "baseos": null}`:    {},
		`{"networks": []}`:                    {},
		`{"reboot": {"counter": 4294967295}}`: {Reboot: new(uint32(4294967295))},
		sub(9):                                {Reboot: new(uint32(0))},
		sub(34):                               {Shutdown: new(uint32(0))},
		sub(1, sub(9, num(2, 1))):             {Reboot: new(uint32(1))},
		sub(1, sub(1, uuid)):                  {UUID: uuid},
		sub(1, sub(1, sub(1, uuid))):          {UUID: uuid},
		braced:                                {UUID: uuid},

		`{"configItems": [{"key": "kubernetes.drain.timeout", "value": "4294967295"}]}`: {Items: model.ConfigItems{DrainTimeout: maxItem}},
	} {
		got, err := Parse([]byte(data))
		require.NoError(t, err, "%q", data)
		want.Known = true
		assert.Equal(t, want, got, "%q", data)
	}
}

func faults() map[string]string {
	return map[string]string{
		"": "it is empty", "\n": "it is empty", "[]": "not a JSON object", "null": "not a JSON object",
		"\x00\x00\x00\x00":                             "NUL",
		"{\x00}\x00":                                   "UTF-16 without a byte order mark",
		"{\"device_name\": \"caf\xe9\"}":               "not UTF-8",
		`{"reboot": {"coun`:                            "unexpected end",
		"{\"reboot\": {\"counter\": 1},\n}":            "line 2: not valid JSON",
		`{"reboot": {"counter": -1}}`:                  "counter: expected a uint64, found -1",
		`{"reboot": {"counter": "soon"}}`:              `counter: expected a uint64, found "soon"`,
		`{"reboot": {"counter": ""}}`:                  `counter: expected a uint64, found ""`,
		`{"reboot": {"counter": null}}`:                "reboot: counter: expected a whole number",
		`{"reboot": {"counter": 1.5}}`:                 "counter: expected a uint64, found 1.5",
		`{"reboot": {"counter": 4294967296}}`:          "reboot.counter must be",
		`{"reboot": {"count": 9}}`:                     `reboot: it has the unknown key "count"`,
		`{"baseos": {"retryUpdate": {"count": 9}}}`:    `baseos: retry_update: it has the unknown key "count"`,
		`{"reboot": 9}`:                                "reboot: expected an object",
		`{"baseos": {"base_os_version": 1.10}}`:        "base_os_version: expected a string, found 1.10",
		`{"baseos": {"base_os_version": "a\nb"}}`:      "a control character",
		`{"baseos": {"base_os_version": "../2"}}`:      "for an option or a path",
		`{"configTimestamp": "today"}`:                 "RFC 3339",
		`{"configTimestamp": "2026-01-01T00:00:00"}`:   "RFC 3339",
		`{"config_timestamp": {"seconds": -1}}`:        "between the years",
		`{"configItems": {}}`:                          "expected a list",
		`{"message": "Forbidden"}`:                     "error page",
		`{"error": "busy", "id": null}`:                "error page",
		`{"config": null, "configHash": "h"}`:          "holds no device config",
		"<!DOCTYPE html><title>502</title>":            `it starts with "<!DOCTYPE html>`,
		"Bad Gateway":                                  "not a JSON object",
		"J " + strings.Repeat("xx", 16):                "not a JSON object", // also a valid reboot message
		protobuf()[:len(protobuf())-1]:                 ") nor protobuf (proto:",
		protobuf() + "\x00\x00":                        "invalid wire-format data",
		sub(9, num(2, 1<<63)):                          "reboot.counter must be",
		sub(9, sub(2, "\x01")):                         "reboot.counter must be",
		sub(26, sub(4, "\xff")):                        "invalid UTF-8",
		num(99, 1):                                     "it has no id",
		sub(2, "hash"):                                 "holds no device config",
		sub(1, sub(1, protobuf())) + num(2, 2):         "signed device API",
		sub(9) + strings.Repeat("\x2b", 11000):         "invalid wire-format data",
		`{"apps": ` + strings.Repeat("[", 11000) + `}`: "exceeded max depth",
	}
}

func TestFaults(t *testing.T) {
	for data, cause := range faults() {
		got, err := Parse([]byte(data))
		assert.ErrorContains(t, err, cause, "%q", data)
		assert.Zero(t, got)
	}
}

func TestNoPartOfAFileGivesAnotherCounter(t *testing.T) {
	for _, whole := range []string{edenJSON, "\n" + protoJSON, protobuf()} {
		for n := range len(whole) {
			if got, err := Parse([]byte(whole[:n])); err == nil {
				require.Equal(t, protobuf(), whole, "JSON cut at %d parses", n)
				assert.True(t, got.Reboot == nil || *got.Reboot == 8, "cut at %d", n)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, data := range []string{edenJSON, protoJSON, protobuf(), imageJSON, imageProtobuf(), sub(1, protobuf()) + sub(2, "h")} {
		f.Add([]byte(data))
	}
	for data := range faults() {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Parse(data)
		if err != nil {
			require.Zero(t, got)
			require.NotContains(t, err.Error(), "\n")
			return
		}
		require.True(t, got.Known)
		require.GreaterOrEqual(t, min(got.Items.DrainTimeout, got.Items.SkipAfter), time.Duration(0))
		_, err = got.Timestamp.MarshalJSON() // as the record will
		require.NoError(t, err)

		// What was read in one format means the same in the others.
		config, err := parseEither(data)
		require.NoError(t, err)
		wire, err := proto.Marshal(config)
		require.NoError(t, err)
		if len(wire) == 0 {
			return // an empty config has no protobuf form
		}
		text, err := protojson.Marshal(config)
		require.NoError(t, err)
		for _, other := range []string{string(text), sub(1, string(wire)) + sub(2, "\x01")} {
			again, err := Parse([]byte(other))
			require.NoError(t, err)
			require.Equal(t, got, again)
		}
	})
}
