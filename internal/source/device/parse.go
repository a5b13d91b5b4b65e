package device

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/device/evepb"
)

const maxSize = 4 << 20

var uuidSyntax = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// IsUUID reports whether text has the form of a device's UUID.
func IsUUID(text string) bool { return uuidSyntax.MatchString(text) }

// Parse reads an EdgeDevConfig, or a ConfigResponse that holds one, as JSON of
// either dialect or as protobuf.
func Parse(data []byte) (model.Device, error) {
	config, err := parseEither(data)
	if err != nil {
		return model.Device{}, err
	}
	return convert(config)
}

// parseEither tries both formats, since the first bytes do not tell them apart:
// protobuf can start with a line feed and a brace.
func parseEither(data []byte) (*evepb.EdgeDevConfig, error) {
	config, jsonErr := parseJSON(data)
	if jsonErr == nil {
		return config, nil
	}
	config, protoErr := parseProto(data)
	// A few words can be valid protobuf by chance, and must not read as a counter.
	if isText(data) && !IsUUID(config.GetId().GetUuid()) {
		return nil, jsonErr
	}
	if protoErr != nil {
		return nil, fmt.Errorf("neither JSON (%w) nor protobuf (%w)", jsonErr, protoErr)
	}
	return config, nil
}

func isText(data []byte) bool {
	text, err := textfile.Decode(data)
	return err == nil && !bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

var errNoConfig = errors.New("the response holds no device config")

// parseProto reads a protobuf EdgeDevConfig, or a ConfigResponse that holds one.
func parseProto(data []byte) (*evepb.EdgeDevConfig, error) {
	data, err := unwrap(data)
	if err != nil {
		return nil, err
	}
	config := &evepb.EdgeDevConfig{}
	if err := proto.Unmarshal(data, config); err != nil {
		return nil, err
	}
	config.ProtoReflect().SetUnknown(nil)
	if proto.Size(config) == 0 {
		return nil, errors.New("it has no id, nor any other field that zedkube reads")
	}
	return config, nil
}

// unwrap returns the config of a ConfigResponse, and an EdgeDevConfig as it is.
// Field 1 is the config in one and the id in the other. Field 2 is the hash in a
// response, the algorithm in an AuthContainer, and unused in a config.
func unwrap(data []byte) ([]byte, error) {
	var container evepb.AuthContainer
	var response evepb.ConfigResponse
	if proto.Unmarshal(data, &container) == nil && container.Algo != nil {
		return nil, errors.New("this is a signed AuthContainer; for EVE's signed device API, set deviceConfig.controller")
	}
	if err := proto.Unmarshal(data, &response); err != nil {
		return nil, err
	}
	hasHash := response.ConfigHash != nil
	hasOtherFields := len(response.ProtoReflect().GetUnknown()) > 0
	switch {
	case hasHash && len(response.Config) == 0:
		return nil, errNoConfig
	case hasHash, !hasOtherFields && !isDeviceID(response.Config):
		return response.Config, nil
	}
	return data, nil
}

// isDeviceID tells an id, whose field 1 is a name, from a config, whose field 1 is a message.
func isDeviceID(data []byte) bool {
	var id evepb.DeviceID
	return proto.Unmarshal(data, &id) == nil && id.Uuid != "" && isName(id.Uuid)
}
