package device

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/zedkube/zedkube/internal/model"
)

var (
	errNoConfig = errors.New("the response holds no device config")
	errSigned   = errors.New("this is a signed AuthContainer, and EVE's signed device API is not spoken")
)

// message says how to read each field that matters, by its number in eve-api's
// proto/config. Other fields are skipped without being entered.
type message map[protowire.Number]field

// field sets the function for its wire type.
type field struct {
	bytes  func([]byte) error
	varint func(uint64) error
}

func (m message) read(data []byte) error {
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 {
			return errors.New("a field's tag is invalid or cut short")
		}
		if kind == protowire.StartGroupType { // unused by EVE, and the only way to nest unasked
			return fmt.Errorf("field %d is a group", number)
		}
		size := protowire.ConsumeFieldValue(number, kind, data[n:])
		if size < 0 {
			return fmt.Errorf("field %d is invalid or cut short", number)
		}
		if f, ok := m[number]; ok {
			if err := f.read(kind, data[n:n+size]); err != nil {
				return fmt.Errorf("field %d: %w", number, err)
			}
		}
		data = data[n+size:]
	}
	return nil
}

func (f field) read(kind protowire.Type, value []byte) error {
	switch {
	case kind == protowire.BytesType && f.bytes != nil:
		content, _ := protowire.ConsumeBytes(value)
		return f.bytes(content)
	case kind == protowire.VarintType && f.varint != nil:
		n, _ := protowire.ConsumeVarint(value)
		return f.varint(n)
	}
	return errors.New("wrong wire type")
}

func nested(m message) field { return field{bytes: m.read} }

func text(s *string) field {
	return field{bytes: func(b []byte) error { *s = string(b); return nil }}
}

func flag(b *bool) field {
	return field{varint: func(n uint64) error { *b = n != 0; return nil }}
}

func integer(i *int64) field {
	return field{varint: func(n uint64) error { *i = int64(n); return nil }}
}

// command is a DeviceOpsCmd.
func command(counter *uint32) message {
	return message{2: {varint: func(n uint64) error {
		if n > math.MaxUint32 {
			return errors.New("the counter is negative or too large")
		}
		*counter = uint32(n)
		return nil
	}}}
}

// optionalCommand is a DeviceOpsCmd whose presence matters.
func optionalCommand(counter **uint32) field {
	var value uint32
	m := command(&value)
	return field{bytes: func(b []byte) error { *counter = &value; return m.read(b) }}
}

func configItem(items *model.ConfigItems) field {
	var key, value string
	m := message{1: text(&key), 2: text(&value)}
	return field{bytes: func(b []byte) error {
		if key, value = "", ""; m.read(b) == nil {
			setItem(items, key, value)
		}
		return nil
	}}
}

func parseProto(data []byte) (d model.Device, err error) {
	if data, err = unwrap(data); err != nil {
		return d, err
	}
	var seconds, nanos int64
	err = message{
		1:  nested(message{1: text(&d.UUID)}),
		9:  optionalCommand(&d.Reboot),
		11: configItem(&d.Items),
		24: flag(&d.Maintenance),
		26: nested(message{2: nested(command(&d.Retry)), 3: flag(&d.Activate), 4: text(&d.OSVersion)}),
		34: optionalCommand(&d.Shutdown),
		40: nested(message{1: integer(&seconds), 2: integer(&nanos)}),
	}.read(data)
	if err != nil {
		return d, err
	}
	if d.Timestamp, err = timestamp(seconds, nanos); err != nil {
		return d, fmt.Errorf("config_timestamp: %w", err)
	}
	if d == (model.Device{}) {
		return d, errors.New("it has no id, nor any other field that zedkube reads")
	}
	return d, nil
}

// unwrap returns the config of a ConfigResponse, and an EdgeDevConfig as it is.
// Field 1 is the config in one and the id in the other. Field 2 is the hash in a
// response, the algorithm in an AuthContainer, and unused in a config.
func unwrap(data []byte) ([]byte, error) {
	var first []byte
	var hashed, signed bool
	err := message{
		1: {bytes: func(b []byte) error { first = b; return nil }},
		2: {bytes: func([]byte) error { hashed = true; return nil }, varint: flag(&signed).varint},
	}.read(data)
	alone := len(data) == protowire.SizeTag(1)+protowire.SizeBytes(len(first)) && len(first) > 0
	switch {
	case err != nil:
		return nil, err
	case signed:
		return nil, errSigned
	case hashed && len(first) == 0:
		return nil, errNoConfig
	case hashed || alone && !isID(first):
		return first, nil
	}
	return data, nil
}

// isID says whether data is a UUIDandVersion. In a config, field 1 is a message
// instead of a name, or is absent.
func isID(data []byte) bool {
	var uuid string
	return message{1: text(&uuid)}.read(data) == nil && uuid != "" && isName(uuid)
}
