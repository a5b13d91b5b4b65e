package config

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/zedkube/zedkube/internal/report/plain"
)

var (
	yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	noBreak    = regexp.MustCompile(`^[ -]*(?:(\w+): *)?\x{a0}`)
	tabIndent  = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
)

func yamlMessage(err error) string { return yamlPrefix.ReplaceAllString(err.Error(), "") }

// checkSpaces refuses a no-break space in an indent or after a key, as pasted
// from a web page. YAML takes it for a letter, and stumbles later, if at all.
func checkSpaces(text []byte) error {
	for i, line := range bytes.Split(text, []byte("\n")) {
		if m := noBreak.FindSubmatch(line); m != nil {
			return &fault{i + 1, string(m[1]), "a no-break space (U+00A0); YAML needs a plain one"}
		}
	}
	return nil
}

// syntaxFault names the usual causes of a YAML error, which the library does not.
// For any other it can tell only roughly where it is.
func syntaxFault(text []byte, err error) error {
	for i, line := range bytes.Split(text, []byte("\n")) {
		switch {
		case tabIndent.Match(line):
			return &fault{line: i + 1, message: "indented with a tab; YAML needs spaces"}
		case bytes.HasPrefix(line, []byte("```")):
			return &fault{line: i + 1, message: "a Markdown code fence; remove it"}
		}
	}
	message := strings.NewReplacer("yaml: line ", "near line ", "yaml: ", "").Replace(err.Error())
	return errors.New("not valid YAML: " + plain.Line(message))
}
