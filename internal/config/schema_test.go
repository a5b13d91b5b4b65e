package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:generate go test -run TestTheChartsSchemaIsCurrent -update

var update = flag.Bool("update", false, "write the chart's schema anew")

const chartSchemaFile = "../../conf/helm/zedkube/values.schema.json"

// chartSchema keeps the parts of the file that are written by hand as they are.
type chartSchema struct {
	Schema               string                     `json:"$schema"`
	Type                 string                     `json:"type"`
	AdditionalProperties bool                       `json:"additionalProperties"`
	Required             []string                   `json:"required"`
	Properties           json.RawMessage            `json:"properties"`
	Definitions          map[string]json.RawMessage `json:"definitions"`
}

// schema is a JSON Schema. Each keyword applies only to values of its own type.
type schema struct {
	Description          string            `json:"description,omitempty"`
	Type                 []string          `json:"type"`
	Pattern              string            `json:"pattern,omitempty"`
	Minimum              *int              `json:"minimum,omitempty"`
	Maximum              *int              `json:"maximum,omitempty"`
	Items                *schema           `json:"items,omitempty"`
	AdditionalProperties *bool             `json:"additionalProperties,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
}

// scalarSchemas has the types that read a value's text, so each also takes a string.
func scalarSchemas() map[reflect.Type]schema {
	padded := func(pattern string) string { return `^\s*(` + pattern + `)\s*$` }
	anyCase := func(words string) string {
		return regexp.MustCompile("[a-z]").ReplaceAllStringFunc(words, func(letter string) string { return "[" + letter + strings.ToUpper(letter) + "]" })
	}
	return map[reflect.Type]schema{
		reflect.TypeFor[Bool]():     {Type: []string{"boolean", "string"}, Pattern: padded(anyCase("true|false|yes|no|on|off"))},
		reflect.TypeFor[Int]():      {Type: []string{"integer", "string"}, Pattern: padded(`[+-]?\d+`)},
		reflect.TypeFor[Duration](): {Type: []string{"string"}, Pattern: padded(`\+?([\d.]+ *([nuµμm] *s|[smhd]) *)+`)},
		reflect.TypeFor[Amount]():   {Type: []string{"integer", "string"}, Pattern: padded(`\+?\d+\s*%?`), Minimum: new(1)},
		reflect.TypeFor[ByteRate](): {Type: []string{"integer", "string"}, Pattern: padded("0|" + strings.Trim(rateSyntax.String(), "^$")), Minimum: new(0), Maximum: new(0)},
	}
}

func schemaOf(t *testing.T, of reflect.Type) schema {
	if scalar, found := scalarSchemas()[of]; found {
		return scalar
	}
	switch of.Kind() {
	case reflect.String: // the agent takes the text of any single value, as in [sleep, 5]
		return schema{Type: []string{"string", "number", "boolean"}}
	case reflect.Slice:
		return schema{Type: []string{"array"}, Items: new(schemaOf(t, of.Elem()))}
	}
	require.Equal(t, reflect.Struct, of.Kind(), "there is no schema for %s", of)
	section := schema{Type: []string{"object"}, AdditionalProperties: new(false), Properties: map[string]schema{}}
	if of == reflect.TypeFor[ImageSource]() { // it can be its URL alone
		section.Type = append(section.Type, "string")
	}
	for field := range of.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); field.IsExported() && key != "-" {
			value := schemaOf(t, field.Type)
			value.Type = append(value.Type, "null") // a key with no value keeps its default
			section.Properties[key] = value
		}
	}
	return section
}

// TestTheChartsSchemaIsCurrent is also the generator.
func TestTheChartsSchemaIsCurrent(t *testing.T) {
	stored, err := os.ReadFile(chartSchemaFile)
	require.NoError(t, err)
	var chart chartSchema
	decoder := json.NewDecoder(strings.NewReader(string(stored)))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&chart))

	generated := schemaOf(t, reflect.TypeFor[Config]())
	generated.Description = "Generated from internal/config by go generate."
	chart.Definitions["config"], err = json.Marshal(generated)
	require.NoError(t, err)
	indented, err := json.MarshalIndent(chart, "", "  ")
	require.NoError(t, err)
	// A list of words reads better on one line.
	want := regexp.MustCompile(`\[\n[^][{}]*\]`).ReplaceAllStringFunc(string(indented), func(list string) string {
		return "[" + strings.Join(strings.Fields(strings.Trim(list, "[]")), " ") + "]"
	}) + "\n"

	if *update {
		require.NoError(t, os.WriteFile(chartSchemaFile, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(stored), "the chart's schema is stale: run go generate ./internal/config")
}

func TestTheSchemaReadsATextAsTheAgentDoes(t *testing.T) {
	texts := strings.Split("true,YES, off ,maybe,0,2,010,+3,1.5,two,25%,100 %,%,90s,1h30m,1h 30m,10 m,500ms,5µs,1.5d,2d12h,10 min,5w,500kB/s,2 MiB,20Mbit/s,5Mb,", ",")
	for of, s := range scalarSchemas() {
		for _, text := range texts {
			if of == reflect.TypeFor[Amount]() && text == "0" {
				continue // the range of a number in quotes is left to the agent
			}
			err := setScalar(reflect.New(of).Elem(), text)
			assert.Equal(t, err == nil, regexp.MustCompile(s.Pattern).MatchString(text), "%s %q", of, text)
		}
	}
}
