package controllertest

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is protobuf that is read and written by field number. So a wrong number
// in the product's .proto file is not repeated here.
type message []byte

func (m message) withBytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(slices.Clone(m), field, protowire.BytesType), value)
}

func (m message) withText(field protowire.Number, value string) message {
	return m.withBytes(field, []byte(value))
}

func (m message) withNumber(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(slices.Clone(m), field, protowire.VarintType), value)
}

// values returns each value of a field of that type, still encoded.
func (m message) values(field protowire.Number, kind protowire.Type) (values [][]byte) {
	for len(m) > 0 {
		number, wireType, size := protowire.ConsumeField(m)
		if size < 0 {
			return values
		}
		if number == field && wireType == kind {
			_, _, tagSize := protowire.ConsumeTag(m)
			values = append(values, m[tagSize:size])
		}
		m = m[size:]
	}
	return values
}

func (m message) list(field protowire.Number) (list []message) {
	for _, encoded := range m.values(field, protowire.BytesType) {
		value, _ := protowire.ConsumeBytes(encoded)
		list = append(list, value)
	}
	return list
}

func (m message) bytes(field protowire.Number) (last message) {
	for _, value := range m.list(field) {
		last = value
	}
	return last
}

func (m message) text(field protowire.Number) string { return string(m.bytes(field)) }

func (m message) number(field protowire.Number) int {
	var last uint64
	for _, encoded := range m.values(field, protowire.VarintType) {
		last, _ = protowire.ConsumeVarint(encoded)
	}
	return int(last)
}
