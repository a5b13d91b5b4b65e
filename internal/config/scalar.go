package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// These types read a value's text, and ignore YAML's guess at its type. So quotes
// never matter, 010 is ten, and 1.5 is not cut to 1.
type (
	// Bool is true or false, also written as yes, no, on or off.
	Bool bool
	// Int is a whole number.
	Int int
	// Duration is a positive time.Duration, which may be written with days.
	Duration time.Duration
)

// UnmarshalYAML implements yaml.Unmarshaler.
func (b *Bool) UnmarshalYAML(n *yaml.Node) error { return decodeScalar(n, b, parseBool) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (i *Int) UnmarshalYAML(n *yaml.Node) error { return decodeScalar(n, i, parseInt) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(n *yaml.Node) error { return decodeScalar(n, d, parseDuration) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (a *Amount) UnmarshalYAML(n *yaml.Node) error { return decodeScalar(n, a, parseAmount) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = parseDuration(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Amount) UnmarshalText(text []byte) (err error) {
	*a, err = parseAmount(string(text))
	return err
}

// String returns the Amount as it is written: 2, or 30%.
func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

// valueError is a value that cannot be read, and where it stands.
type valueError struct {
	error
	node *yaml.Node
}

func decodeScalar[T any](n *yaml.Node, into *T, parse func(string) (T, error)) error {
	if n.Kind != yaml.ScalarNode {
		return &valueError{errors.New("expected a single value"), n}
	}
	value, err := parse(strings.TrimSpace(n.Value))
	if err != nil {
		return &valueError{err, n}
	}
	*into = value
	return nil
}

func parseInt(text string) (Int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number", show(text))
	}
	return Int(n), nil
}

func parseBool(word string) (Bool, error) {
	switch strings.ToLower(word) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is not true or false", show(word))
}

// maxDuration leaves room to add durations to each other and to the time.
const maxDuration = 3650 * 24 * time.Hour

var (
	bareNumber  = regexp.MustCompile(`^\d+(\.\d+)?$`)
	leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)
	unitSpace   = regexp.MustCompile(` +([a-z])|([a-z]) +`)
)

// parseDuration reads Go's durations, which may start with days. All are positive.
func parseDuration(text string) (Duration, error) {
	var days float64
	rest := unitSpace.ReplaceAllString(text, "$1$2")
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.ParseFloat(m[1], 64) // too many digits give +Inf, which is refused below
		rest = "0s" + m[2]
	}
	d, err := time.ParseDuration(rest)
	switch {
	case err != nil && bareNumber.MatchString(text):
		return 0, fmt.Errorf("%.20[1]s has no unit; write %.20[1]ss, %.20[1]sm, %.20[1]sh or %.20[1]sd", text)
	case err != nil:
		return 0, fmt.Errorf("%s is not a duration, such as 90s, 10m, 1h30m or 2d", show(text))
	case days*24+d.Hours() > maxDuration.Hours():
		return 0, fmt.Errorf("%s is over the limit of 3650d", show(text))
	}
	d += time.Duration(days * float64(24*time.Hour))
	if d <= 0 {
		return 0, fmt.Errorf("%s must be more than zero", show(text))
	}
	return Duration(d), nil
}

func parseAmount(word string) (Amount, error) {
	digits, percent := strings.CutSuffix(word, "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 1 || percent && n > 100 {
		return Amount{}, fmt.Errorf("%s is neither a whole number of at least 1 nor a percentage from 1%% to 100%%", show(word))
	}
	return Amount{Value: n, Percent: percent}, nil
}
