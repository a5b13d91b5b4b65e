package scenario

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zedkube/zedkube/internal/sim"
)

// A path such as replicas[n1].mode leads to a part of any Go value. Field names
// are not case-sensitive. Brackets hold a map's key, or a list item's name or position.

var (
	errMissing     = errors.New("there is no such item")
	segmentPattern = regexp.MustCompile(`\[([^]]*)]|[^.[]+`)
	clausePattern  = regexp.MustCompile(`^([A-Za-z](?:[\w.]|\[[^]]*])*)(=|!=|~)(.*)$`)
)

// segment is a field's name, or a key in brackets.
type segment struct {
	text  string
	isKey bool
}

func splitPath(path string) (segments []segment) {
	for _, match := range segmentPattern.FindAllStringSubmatch(path, -1) {
		if strings.HasPrefix(match[0], "[") {
			segments = append(segments, segment{text: match[1], isKey: true})
		} else {
			segments = append(segments, segment{text: match[0]})
		}
	}
	return segments
}

// lookUp returns the value at the path, or errMissing.
func lookUp(v reflect.Value, path []segment) (_ reflect.Value, err error) {
	for _, next := range path {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				return v, errMissing
			}
			v = v.Elem()
		}
		if v, err = child(v, next); err != nil {
			return v, err
		}
	}
	return v, nil
}

func child(v reflect.Value, next segment) (reflect.Value, error) {
	switch {
	case v.Kind() == reflect.Struct && !next.isKey:
		return field(v, next.text)
	case v.Kind() == reflect.Map && next.isKey:
		if item := v.MapIndex(mapKey(v, next)); item.IsValid() {
			return item, nil
		}
	case v.Kind() == reflect.Slice && next.isKey:
		if i := position(v, next.text); i >= 0 && i < v.Len() {
			return v.Index(i), nil
		}
	default:
		return v, fmt.Errorf("a %s has no part %q", v.Type(), next.text)
	}
	return v, fmt.Errorf("%w: %s", errMissing, next.text)
}

func mapKey(m reflect.Value, key segment) reflect.Value {
	return reflect.ValueOf(key.text).Convert(m.Type().Key())
}

func field(v reflect.Value, name string) (reflect.Value, error) {
	var known []string
	for _, f := range reflect.VisibleFields(v.Type()) {
		if !f.IsExported() {
			continue
		}
		if strings.EqualFold(f.Name, name) {
			return v.FieldByIndex(f.Index), nil
		}
		known = append(known, f.Name)
	}
	return v, fmt.Errorf("%s has no field %q; it has %s", v.Type(), name, strings.Join(known, ", "))
}

// position finds a list's item by its number, or else the last one of that name. It returns -1 for none.
func position(list reflect.Value, key string) int {
	if i, err := strconv.Atoi(key); err == nil {
		return i
	}
	if list.Type().Elem().Kind() != reflect.Struct {
		return -1
	}
	for _, naming := range []string{"Name", "Source", "VMIName", "Node"} {
		for i := list.Len() - 1; i >= 0; i-- {
			if name := list.Index(i).FieldByName(naming); name.IsValid() && name.String() == key {
				return i
			}
		}
	}
	return -1
}

// edit calls change on the value at the path, or with a nil change removes it.
// It copies each map, list and pointer on the way, since watches share the old ones.
func edit(v reflect.Value, path []segment, change func(reflect.Value) error) error {
	if len(path) == 0 {
		if change == nil {
			v.SetZero()
			return nil
		}
		return change(v)
	}
	switch next := path[0]; {
	case v.Kind() == reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		if !v.IsNil() {
			copied.Elem().Set(v.Elem())
		}
		v.Set(copied)
		return edit(copied.Elem(), path, change)
	case v.Kind() == reflect.Map && next.isKey:
		return editMap(v, path, change)
	case v.Kind() == reflect.Slice && next.isKey:
		return editList(v, path, change)
	default:
		part, err := child(v, next)
		if err != nil {
			return err
		}
		return edit(part, path[1:], change)
	}
}

func editMap(m reflect.Value, path []segment, change func(reflect.Value) error) error {
	copied := reflect.MakeMap(m.Type())
	for key, item := range m.Seq2() {
		copied.SetMapIndex(key, item)
	}
	m.Set(copied)
	if m.Type().Key() == reflect.TypeFor[sim.Resource]() {
		if _, err := oneOf("resource", sim.Resources(), path[0].text); err != nil {
			return err
		}
	}
	key := mapKey(m, path[0])
	if change == nil && len(path) == 1 {
		m.SetMapIndex(key, reflect.Value{})
		return nil
	}
	item := reflect.New(m.Type().Elem()).Elem()
	if old := m.MapIndex(key); old.IsValid() {
		item.Set(old)
	}
	err := edit(item, path[1:], change)
	m.SetMapIndex(key, item)
	return err
}

// editList appends an item if the position is the one after the last.
func editList(list reflect.Value, path []segment, change func(reflect.Value) error) error {
	i := position(list, path[0].text)
	removes := change == nil && len(path) == 1
	if i < 0 || i > list.Len() || i == list.Len() && removes {
		return fmt.Errorf("%w: %s", errMissing, path[0].text)
	}
	length := max(list.Len(), i+1)
	copied := reflect.MakeSlice(list.Type(), length, length)
	reflect.Copy(copied, list)
	if removes {
		list.Set(reflect.AppendSlice(copied.Slice(0, i), copied.Slice(i+1, length)))
		return nil
	}
	list.Set(copied)
	return edit(copied.Index(i), path[1:], change)
}

// clause is a word such as ready=true, node!=n3 or message~"40%".
type clause struct {
	path, operator, value string
}

// splitClauses tells the plain words from the clauses that follow them.
func splitClauses(words []string) (plain []string, clauses []clause, err error) {
	for _, word := range words {
		match := clausePattern.FindStringSubmatch(word)
		switch {
		case match != nil:
			clauses = append(clauses, clause{path: match[1], operator: match[2], value: match[3]})
		case len(clauses) > 0:
			return nil, nil, fmt.Errorf("%q is not of the form field=value", word)
		default:
			plain = append(plain, word)
		}
	}
	return plain, clauses, nil
}

// assign sets the fields of the object at the path below root, which is a pointer.
func (r *run) assign(root any, path []segment, clauses []clause) error {
	for _, c := range clauses {
		if c.operator != "=" {
			return fmt.Errorf("%s%s only compares", c.path, c.operator)
		}
		change := func(v reflect.Value) error { return r.parseValue(v, c.value) }
		if c.value == none {
			change = nil
		}
		if err := edit(reflect.ValueOf(root).Elem(), slices.Concat(path, splitPath(c.path)), change); err != nil {
			return fmt.Errorf("%s: %w", c.path, err)
		}
	}
	return nil
}

// mismatch describes the first clause that the object does not meet, or returns "".
func (r *run) mismatch(object reflect.Value, clauses []clause) (string, error) {
	for _, c := range clauses {
		got, err := lookUp(object, splitPath(c.path))
		missing := errors.Is(err, errMissing)
		if err != nil && !missing {
			return "", err
		}
		shown, equal := none, c.value == none
		if !missing {
			shown = show(got)
		}
		if !missing && c.operator != "~" {
			if equal, err = r.equals(got, c.value); err != nil {
				return "", fmt.Errorf("%s: %w", c.path, err)
			}
		}
		met := map[string]bool{"=": equal, "!=": !equal, "~": !missing && strings.Contains(shown, c.value)}
		if !met[c.operator] {
			return fmt.Sprintf("%s is %q", c.path, shown), nil
		}
	}
	return "", nil
}
