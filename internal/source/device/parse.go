// Package device reads the controller's device config, EVE's EdgeDevConfig, from
// a file or a URL. It reports what the config says; plan decides what follows.
package device

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	maxSize = 4 << 20
	maxName = 256 // of the UUID and the OS version
	// maxItem caps a config item, since EVE allows more hours than a Duration holds.
	maxItem = 10 * 365 * 24 * time.Hour
)

var uuidSyntax = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// Parse reads an EdgeDevConfig, or a ConfigResponse that holds one, as JSON of
// either dialect or as protobuf.
func Parse(data []byte) (model.Device, error) {
	if len(data) > maxSize {
		return model.Device{}, fmt.Errorf("is larger than the limit of %d bytes", maxSize)
	}
	d, err := parseEither(data)
	if err != nil {
		return model.Device{}, err
	}
	if !isName(d.UUID) {
		return model.Device{}, fmt.Errorf("id.uuid is not one line of at most %d bytes", maxName)
	}
	if !isName(d.OSVersion) {
		return model.Device{}, fmt.Errorf("baseos.base_os_version is not one line of at most %d bytes", maxName)
	}
	d.Known, d.UUID, d.OSVersion = true, strings.TrimSpace(d.UUID), strings.TrimSpace(d.OSVersion)
	return d, nil
}

// parseEither tries both formats, since the first bytes do not tell them apart:
// protobuf can start with a line feed and a brace.
func parseEither(data []byte) (model.Device, error) {
	d, jsonErr := parseJSON(data)
	if jsonErr == nil {
		return d, nil
	}
	// A few words can be valid protobuf by chance, and must not read as a counter.
	text := isText(data)
	d, protoErr := parseProto(data)
	if protoErr == nil && (!text || uuidSyntax.MatchString(d.UUID)) {
		return d, nil
	}
	start := bytes.TrimLeft(data, " \t\r\n\x00\xef\xbb\xbf\xfe\xff")
	if text || protoErr == nil || len(start) == 0 || data[0] == 0 || start[0] == '{' || start[0] == '<' {
		return model.Device{}, jsonErr
	}
	return model.Device{}, fmt.Errorf("neither JSON nor a protobuf EdgeDevConfig: %w", protoErr)
}

func isText(data []byte) bool {
	text, err := textfile.Decode(data)
	if err != nil || len(data) == 2 && data[1] == 0 { // one empty message, not one letter of UTF-16
		return false
	}
	return !bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

// isName says whether s is fit for a label, an environment variable and a log.
func isName(s string) bool {
	return len(s) <= maxName && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// setItem applies one of EVE's config items. Like EVE, it ignores a bad one.
func setItem(items *model.ConfigItems, key, value string) {
	var target *time.Duration
	var unit time.Duration
	switch key {
	case "kubernetes.drain.timeout":
		target, unit = &items.DrainTimeout, time.Hour
	case "drain.skip.k8sapinotreachable.timeout":
		target, unit = &items.SkipAfter, time.Second
	default:
		return
	}
	if n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 32); err == nil && n > 0 {
		*target = min(time.Duration(n), maxItem/unit) * unit
	}
}

// timestamp converts a protobuf Timestamp. An empty one counts as absent.
func timestamp(seconds, nanos int64) (time.Time, error) {
	const year10000 = 253402300800
	switch {
	case seconds < 0 || seconds >= year10000 || nanos < 0 || nanos >= int64(time.Second):
		return time.Time{}, errors.New("the time is not between the years 1970 and 9999")
	case seconds == 0 && nanos == 0:
		return time.Time{}, nil
	}
	return time.Unix(seconds, nanos).UTC(), nil
}
