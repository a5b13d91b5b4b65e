package config

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// setScalar stores text in v. The type of v decides, not YAML's guess, so quotes
// never matter and a node named 010 keeps its name.
func setScalar(v reflect.Value, text string) (err error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch p := v.Addr().Interface().(type) {
	case *string:
		if *p = text; strings.ContainsRune(text, 0) {
			err = fmt.Errorf("%s holds a NUL", show(text))
		}
	case *bool:
		*p, err = parseBool(word)
	case *int:
		if *p, err = strconv.Atoi(word); err != nil {
			err = fmt.Errorf("%s is not a whole number", show(text))
		}
	case *time.Duration:
		*p, err = parseDuration(strings.TrimSpace(text))
	case *Amount:
		*p, err = parseAmount(word)
	default:
		err = fmt.Errorf("cannot read a %s", v.Type())
	}
	return err
}

func parseBool(word string) (bool, error) {
	switch word {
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
func parseDuration(text string) (time.Duration, error) {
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
	if d += time.Duration(days * float64(24*time.Hour)); d <= 0 {
		return 0, fmt.Errorf("%s must be more than zero", show(text))
	}
	return d, nil
}

func parseAmount(word string) (Amount, error) {
	digits, percent := strings.CutSuffix(word, "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 1 || percent && n > 100 {
		return Amount{}, fmt.Errorf("%s is neither a whole number of at least 1 nor a percentage from 1%% to 100%%", show(word))
	}
	return Amount{Value: n, Percent: percent}, nil
}
