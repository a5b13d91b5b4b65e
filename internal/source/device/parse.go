// Package device reads the controller's device config, EVE's EdgeDevConfig, from
// a file or a URL. It reports what the config says; plan decides what follows.
package device

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/device/evepb"
)

const maxSize = 4 << 20

var (
	uuidSyntax  = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	protoPrefix = regexp.MustCompile(`^proto:.(.*?\(line \d+:\d+\): )?`)
)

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
	if isText(data) && !uuidSyntax.MatchString(config.GetId().GetUuid()) {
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

// protoError drops the library's prefix, whose line number is that of the
// normalized JSON and not of the file.
func protoError(err error) error {
	return fmt.Errorf("%.200s", protoPrefix.ReplaceAllString(err.Error(), ""))
}
