package config

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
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
	// ByteRate is a number of bytes a second. Zero means no limit.
	ByteRate int64
)

// setScalar reads a single value into a field. A string keeps its text as it is.
func setScalar(into reflect.Value, text string) (err error) {
	trimmed := strings.TrimSpace(text)
	switch field := into.Addr().Interface().(type) {
	case *Bool:
		*field, err = parseBool(trimmed)
	case *Int:
		*field, err = parseInt(trimmed)
	case *Duration:
		*field, err = parseDuration(trimmed)
	case *Amount:
		*field, err = parseAmount(trimmed)
	case *ByteRate:
		*field, err = parseByteRate(trimmed)
	default:
		into.SetString(text)
	}
	return err
}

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

// rateSyntax leaves out Mb, which people write for both bits and bytes.
var rateSyntax = regexp.MustCompile(`^(\d{1,9}(?:\.\d+)?) *([kKMG]i?)?(B|bit)(?:/s)?$`)

func parseByteRate(text string) (ByteRate, error) {
	if text == "0" {
		return 0, nil
	}
	parts := rateSyntax.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%s is not a rate, such as 500kB/s, 2MiB/s or 20Mbit/s", show(text))
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // the syntax admits only numbers
	prefixes := map[string]float64{"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "KI": 1 << 10, "MI": 1 << 20, "GI": 1 << 30}
	bytes := number * prefixes[strings.ToUpper(parts[2])]
	if parts[3] == "bit" {
		bytes /= 8
	}
	if bytes > 0 && bytes < 1 {
		return 0, fmt.Errorf("%s is less than one byte a second", show(text))
	}
	return ByteRate(bytes), nil
}

// User is a user of the host, by name or by numeric ID. A name is looked up only when
// it is needed, since the machine that checks a file need not have that user.
type User string

// ID returns the user's ID, if it is written as one.
func (u User) ID() (id uint32, ok bool) {
	n, err := strconv.ParseUint(string(u), 10, 32)
	return uint32(n), err == nil
}
