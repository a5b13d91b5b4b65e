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

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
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
	switch {
	case r.Overrides.WithoutAPI && r.Operation != ds.Reboot && r.Operation != ds.Shutdown:
		return fmt.Errorf("the %s needs the API; --without-api is for reboot and shutdown", r.Name())
	case r.Purpose != "" && (r.Operation != ds.Drain || r.Purpose != Maintenance && r.Purpose != Retirement):
		return fmt.Errorf("the %s cannot have the purpose %.40q", r.Operation, r.Purpose)
	case r.Deadline != 0 && r.Operation != ds.Shutdown:
		return errors.New("only a shutdown takes a deadline")
	case r.Deadline < 0:
		return errors.New("the deadline is in the past")
	case r.Version != "" && r.Operation != ds.Update:
		return errors.New("only an update takes a version")
	case r.Version == "" && r.Operation == ds.Update:
		return errors.New("an update needs a version")
	case r.Version != "":
		return cmp.Or(CheckVersion(r.Version), r.validateImage())
	}
	return r.validateImage()
}

// validateImage does not repeat the URL, which may hold a secret.
func (r Request) validateImage() error {
	if r.ImageURL == "" && r.ImageSHA256 == "" {
		return nil
	}
	address, urlErr := url.Parse(r.ImageURL)
	sum, sumErr := hex.DecodeString(r.ImageSHA256)
	switch {
	case r.Operation != ds.Update:
		return errors.New("only an update takes an image")
	case r.ImageURL == "" || r.ImageSHA256 == "":
		return errors.New("an image needs both its URL and its SHA-256 sum")
	case len(r.ImageURL) > maxURLLength:
		return fmt.Errorf("the image's URL is longer than %d characters", maxURLLength)
	case HasSecret(r.ImageURL):
		return errors.New("the image's URL has a user, a password or a token, which others could read; " +
			"take it out, and give the entry of images.sources a credentialsFile")
	case urlErr != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "":
		return errors.New("the image's URL must start with http:// or https://, and name a host")
	case sumErr != nil || len(sum) != sha256.Size:
		return fmt.Errorf("%.80q is not a SHA-256 sum, which has 64 hexadecimal digits", r.ImageSHA256)
	}
	return nil
}

// Image is what an operator's update downloads. It is the zero value if the request names none.
func (r Request) Image() Image {
	if r.ImageURL == "" {
		return Image{}
	}
	return Image{URLs: []string{r.ImageURL}, SHA256: strings.ToLower(r.ImageSHA256)}
}

// Name is what messages call the request: its purpose if it has one, and else its operation.
func (r Request) Name() string {
	if r.Purpose != "" {
		return string(r.Purpose)
	}
	return string(r.Operation)
}
