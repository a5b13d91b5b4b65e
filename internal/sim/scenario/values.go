package scenario

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/config/window"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/sim"
)

// none stands for a zero value, an empty list and an item that is not there.
const none = "none"

// parseValue sets v from its text.
func (r *run) parseValue(v reflect.Value, text string) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		*target, err = time.ParseDuration(text)
	case *time.Time:
		*target, err = r.parseTime(text)
	case *labels.Selector:
		*target, err = labels.Parse(text)
	case *window.Window:
		*target, err = parseWindow(text)
	case *model.PodRole:
		*target, err = parseRole(text)
	case *model.Ref:
		*target = parseRef(text)
	case *json.RawMessage:
		*target = json.RawMessage(text)
	default:
		return r.parseByKind(v, text)
	}
	return err
}

func (r *run) parseByKind(v reflect.Value, text string) error {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return r.parseValue(v.Elem(), text)
	case reflect.Slice:
		items := strings.Split(text, ",")
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := r.parseValue(v.Index(i), item); err != nil {
				return err
			}
		}
	case reflect.Struct, reflect.Map, reflect.Interface:
		return fmt.Errorf("a %s is set part by part", v.Type())
	default: // numbers and booleans
		if json.Unmarshal([]byte(text), v.Addr().Interface()) != nil {
			return fmt.Errorf("%q is not a %s", text, v.Kind())
		}
	}
	return nil
}

// parseTime reads 2026-06-01T12:00:00Z, now, now-1h or now+5m.
func (r *run) parseTime(text string) (time.Time, error) {
	offset, relative := strings.CutPrefix(text, "now")
	switch {
	case !relative:
		return time.Parse(time.RFC3339, text)
	case offset == "":
		return r.world.Now(), nil
	}
	period, err := time.ParseDuration(offset)
	return r.world.Now().Add(period), err
}

// parseWindow reads "22:00-04:00" or "sat sun 22:00-04:00", in UTC.
func parseWindow(text string) (window.Window, error) {
	words := strings.Split(text, " ")
	start, end, _ := strings.Cut(words[len(words)-1], "-")
	return window.Parse(words[:len(words)-1], start, end, "UTC")
}

func parseRole(text string) (model.PodRole, error) {
	roles := map[string]model.PodRole{
		"ordinary": model.Ordinary, "resident": model.Resident, "launcher": model.Launcher,
		"hotplug": model.Hotplug, "instance-manager": model.InstanceManager,
	}
	return choose("role", roles, text)
}

func parseRef(text string) model.Ref {
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		return model.Ref{Namespace: namespace, Name: name}
	}
	return model.Ref{Namespace: sim.Namespace, Name: text}
}

func (r *run) equals(got reflect.Value, text string) (bool, error) {
	if text == none {
		isCollection := got.Kind() == reflect.Slice || got.Kind() == reflect.Map
		return got.IsZero() || isCollection && got.Len() == 0, nil
	}
	want := reflect.New(got.Type()).Elem()
	if err := r.parseValue(want, text); err != nil {
		return false, err
	}
	if moment, isTime := got.Interface().(time.Time); isTime { // to the second, since steps take milliseconds
		return moment.Sub(want.Interface().(time.Time)).Abs() < time.Second, nil
	}
	return reflect.DeepEqual(got.Interface(), want.Interface()), nil
}

func show(v reflect.Value) string {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return none
	}
	return fmt.Sprintf("%+v", reflect.Indirect(v))
}

// checkCount compares a number with a bound such as 3, <20, <=1 or >0.
func checkCount(got int, bound string) error {
	digits := strings.TrimLeft(bound, "<>=")
	want, err := strconv.Atoi(digits)
	holds := map[string]bool{"": got == want, "<": got < want, "<=": got <= want, ">": got > want, ">=": got >= want}
	met, known := holds[strings.TrimSuffix(bound, digits)]
	if err != nil || !known {
		return fmt.Errorf("%q is not a count, such as 3, <20 or >=1", bound)
	}
	if !met {
		return fmt.Errorf("the count is %d", got)
	}
	return nil
}
