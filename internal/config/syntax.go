package config

import (
	"bytes"
	"regexp"
	"strings"
)

var (
	yamlPrefix    = regexp.MustCompile(`^yaml: (line \d+: )?`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	noBreak       = regexp.MustCompile(`^[ -]*(?:(\w+): *)?\x{a0}`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
)

func yamlMessage(err error) string { return yamlPrefix.ReplaceAllString(err.Error(), "") }

// checkSpaces refuses a no-break space in an indent or after a key, as pasted
// from a web page. YAML takes it for a letter, and stumbles later, if at all.
func checkSpaces(text []byte) error {
	for i, line := range bytes.Split(text, []byte("\n")) {
		if m := noBreak.FindSubmatch(line); m != nil {
			return fixedFault(i+1, string(m[1]), "a no-break space (U+00A0); YAML needs a plain one")
		}
	}
	return nil
}

// syntaxFault names the usual causes of a YAML error, which the library does not.
// For any other it can tell only roughly where it is.
func syntaxFault(text []byte, err error) error {
	anchor := unknownAnchor.FindStringSubmatch(err.Error())
	for i, line := range bytes.Split(text, []byte("\n")) {
		switch {
		case tabIndent.Match(line):
			return fixedFault(i+1, "", "indented with a tab; YAML needs spaces")
		case bytes.HasPrefix(line, []byte("```")):
			return fixedFault(i+1, "", "a Markdown code fence; remove it")
		case anchor != nil && bytes.Contains(comment.ReplaceAll(line, nil), []byte("*"+anchor[1])):
			return fixedFault(i+1, "", "not valid YAML: unknown anchor; put a value that starts with * in quotes")
		}
	}
	message := strings.NewReplacer("yaml: line ", "near line ", "yaml: ", "").Replace(err.Error())
	public := "not valid YAML"
	if place := yamlPrefix.FindStringSubmatch(err.Error()); place != nil && place[1] != "" {
		public += " near " + strings.TrimSuffix(place[1], ": ")
	}
	return &fault{message: "not valid YAML: " + message, public: public + "; " + askTheNode}
}
