package model

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxVersionLength = 256

// VersionPattern admits what a script cannot take for an option, a path or a glob, even if it
// forgets its quotes. The NodeOperation's CRD has the same pattern.
const VersionPattern = `^[\pL\pN][\pL\pN._+:~^@,()-]*( [\pL\pN(][\pL\pN._+:~^@,()-]*)*$`

var versionSyntax = regexp.MustCompile(VersionPattern)

// CheckVersion refuses a version that no update may name, whoever orders it.
func CheckVersion(version string) error {
	switch {
	case utf8.RuneCountInString(version) > maxVersionLength:
		return fmt.Errorf("the version is longer than %d characters", maxVersionLength)
	case strings.Contains(version, "://"): // it may hold a password
		return errors.New("the version is a URL; give it as the node prints it, such as 2.1")
	case !utf8.ValidString(version) || strings.ContainsFunc(version, unicode.IsControl) || strings.TrimSpace(version) != version:
		return fmt.Errorf("the version %q has a control character, or a space at one end", version)
	case !versionSyntax.MatchString(version):
		return fmt.Errorf("a script could take the version %q for an option or a path; "+
			"start each word with a letter or a digit, and use no other characters than . _ + : ~ ^ @ , ( ) -", version)
	}
	return nil
}
