package config

import (
	"bytes"
	"regexp"
	"sort"
)

var (
	yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	lineKey    = regexp.MustCompile(`^[\s-]*(\w+):(\s|$)`)
	noBreak    = regexp.MustCompile(`^[ -]*(?:(\w+): *)?\x{a0}`)
	tabIndent  = regexp.MustCompile(`^[ -]*\t`)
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

// syntaxFault places a YAML error. The library often names the line on which
// the enclosing block starts, or none, so this looks for the first line up to
// which the text gives the same error.
func syntaxFault(text []byte, err error) error {
	lines := bytes.SplitAfter(text, []byte("\n"))
	i := sort.Search(len(lines)-1, func(i int) bool {
		_, again := parseDocuments(bytes.Join(lines[:i+1], nil))
		return again != nil && again.Error() == err.Error()
	})
	f := &fault{line: i + 1, message: "not valid YAML: " + yamlMessage(err)}
	if m := lineKey.FindSubmatch(lines[i]); m != nil {
		f.key = string(m[1])
	}
	switch {
	case tabIndent.Match(lines[i]):
		f.message = "indented with a tab; YAML needs spaces"
	case bytes.HasPrefix(lines[i], []byte("```")):
		f.message = "a Markdown code fence; remove it"
	}
	return f
}
