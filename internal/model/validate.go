package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxURLLength = 2048

// SecretURLPattern matches a URL that has a user, or a parameter whose name says that it is
// a secret. The NodeOperation's CRD has the same pattern.
const SecretURLPattern = `(?i)^[^/]*//[^/?#]*@|[?&][^&=]*(token|secret|pass|passwd|password|key|auth|sig|signature|credential)=`

var secretURL = regexp.MustCompile(SecretURLPattern)

// HasSecret reports whether a URL plainly holds a password or a token.
func HasSecret(address string) bool { return secretURL.MatchString(address) }

// Validate refuses an operator's request whose parts do not go together.
func (r Request) Validate() error {
	traits := r.Kind.Traits()
	switch {
	case traits.Kind == "":
		return fmt.Errorf("there is no request of the kind %.40q", r.Kind)
	case r.Overrides.WithoutAPI && !traits.MayGoWithoutAPI():
		return fmt.Errorf("the %s needs the API; --without-api is for reboot and shutdown", r.Kind.Name())
	case r.Deadline != 0 && !traits.HasDeadline:
		return errors.New("only a shutdown takes a deadline")
	case r.Deadline <= 0 && traits.HasDeadline:
		return errors.New("the deadline is in the past")
	case r.Version != "" && r.Kind != KindUpdate:
		return errors.New("only an update takes a version")
	case r.Version == "" && r.Kind == KindUpdate:
		return errors.New("an update needs a version")
	case r.Version != "":
		return cmp.Or(CheckVersion(r.Version), r.validateImage())
	}
	return r.validateImage()
}

// OperatorsImage is the image at that address, either part of which an operator may have left out.
func OperatorsImage(address, sum string) Image {
	image := Image{SHA256: strings.ToLower(sum)}
	if address != "" {
		image.URLs = []string{address}
	}
	return image
}

// validateImage does not repeat the URL, which may hold a secret.
func (r Request) validateImage() error {
	if !r.Image.IsNamed() {
		return nil
	}
	imageURL := r.Image.URL()
	address, urlErr := url.Parse(imageURL)
	sum, sumErr := hex.DecodeString(r.Image.SHA256)
	switch {
	case r.Kind != KindUpdate:
		return errors.New("only an update takes an image")
	case imageURL == "" || r.Image.SHA256 == "":
		return errors.New("an image needs both its URL and its SHA-256 sum")
	case len(imageURL) > maxURLLength:
		return fmt.Errorf("the image's URL is longer than %d characters", maxURLLength)
	case HasSecret(imageURL):
		return errors.New("the image's URL has a user, a password or a token, which others could read; " +
			"take it out, and give the entry of images.sources a credentialsFile")
	case urlErr != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "":
		return errors.New("the image's URL must start with http:// or https://, and name a host")
	case sumErr != nil || len(sum) != sha256.Size:
		return fmt.Errorf("%.80q is not a SHA-256 sum, which has 64 hexadecimal digits", r.Image.SHA256)
	}
	return nil
}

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
